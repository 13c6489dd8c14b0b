// Times, numbers and diagnoses as an operator would say them.

export const { STATES } = offnormal;
export const WORST_FIRST = ["process_fault", "unknown_fault", "sensor_fault", "no_data", "warming_up", "off", "normal"];
export const OUTAGES = {
  silence: "No data is coming", not_judged: "Cannot be judged", missing: "Channels are missing", gap: "A gap cannot be read",
  link_lost: "Link lost", undelivered: "Not delivered",
};
export const OUTCOMES = { fault: "A named fault", sensor: "A failed sensor", fine: "This is fine", serviced: "Serviced" };

export const DROPPED = {
  late: "came too late", fast: "came between two rows", clock: "were withdrawn when the clock went back", unreadable: "could not be read",
  sentinel: "stood for missing data", refused: "were refused",
};

export const isFault = (state) => state.endsWith("_fault");
export const isOfAnAsset = ({ kind }) => kind !== "link_lost" && kind !== "undelivered";
export const isStore = (link) => link.name === "store";
export const hasZone = (time) => /T.*(Z|[+-]\d\d:\d\d)$/.test(time);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const by = (who) => (who ? ` by ${who}` : "");
export const sensors = (names) => names.replaceAll("|", ", ");
export const withUnit = (text, unit) => (unit ? `${text}\u00a0${unit}` : text);

export function number(value, digits = 5) {
  if (value === null || value === undefined) return "n/a";
  return String(Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e12 ? Math.round(value) : Number(value.toPrecision(digits)));
}

export const signed = (value) => (value > 0 ? "+" : "") + number(value, 3);

// Every time is shown in the browser's zone. One that came without a zone cannot be, and says so.
export function moment(time) {
  if (!String(time).includes("T")) return `time ${Number(time).toLocaleString("en", { maximumFractionDigits: 9 })}`;
  const text = hasZone(time) ? new Date(time).toLocaleString("sv") : time.slice(0, 19).replace("T", " ");
  return text.replace(/:00$/, "") + (hasZone(time) ? "" : " source time");
}

// In few letters, since it must fit a tile: the time where the shelf ends today, and otherwise the day.
export function shelf(until) {
  const end = new Date(until), today = end.toDateString() === new Date().toDateString();
  return `Shelved to ${end.toLocaleString("en-GB", today ? { timeStyle: "short" } : { day: "numeric", month: "short" })}`;
}

export function span(from, until) {
  const [first, last] = [moment(from), moment(until)];
  const sameDay = from.includes("T") && first.slice(0, 10) === last.slice(0, 10);
  return `${first.replace(" source time", "")} to ${sameDay ? last.slice(11) : last}`;
}

// A text channel's reading. The code after its last word stands for any word that the history never had.
export const stateWord = (words, code) => words[Math.max(Math.round(code), 0)] ?? "unknown state";

// Of an event, or of a row.
export function diagnosis(said) {
  if (OUTAGES[said.kind]) return OUTAGES[said.kind];
  if (said.state === "process_fault") return said.fault;
  if (said.state === "sensor_fault") {
    const kindless = said.sensors.includes("|") || ["", "other"].includes(said.fault); // the kind is that of the first to fail
    return kindless ? `${sensors(said.sensors)} failed` : `${said.sensors}: ${said.fault.replaceAll("_", " ")}`;
  }
  if (said.state !== "unknown_fault") return STATES[said.state];
  return said.evidence?.length ? `Abnormal, mostly in ${said.evidence[0].channel}` : "Abnormal";
}

// Whether the newest row says something that none of these open events does.
export const differs = (row, events) =>
  Boolean(row) && !events.some((event) => event.state === row.state && (row.state !== "process_fault" || event.fault === row.fault));

export function outcome({ outcome: kind, outcome_name: name }) {
  return kind === "fault" ? name : kind === "sensor" ? `${sensors(name)} failed` : OUTCOMES[kind];
}
