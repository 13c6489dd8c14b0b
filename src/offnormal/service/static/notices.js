// An asset's lasting changes, and how long there is until each reaches the warning and the urgent level.

import { link } from "./address.js";
import { h } from "./dom.js";
import { badge, quiet, table } from "./parts.js";
import { moment, signed, withUnit } from "./words.js";

function line(asset, { channel, kind, unit, since, size, limit, in_alarm: alarmed, outlook }) {
  const sized = (value) => (kind === "response" ? `${signed(Math.round(100 * value))}% of its response` : withUnit(signed(value), unit));
  return [
    `${kind} ${channel}`,
    [h("a", { href: link({ asset, channel }) }, channel), alarmed && [" ", badge("attention", "In alarm")]],
    moment(since), size !== null && sized(size), limit !== null && sized(Math.sign(size) * limit),
    outlook[0].toUpperCase() + outlook.slice(1),
  ];
}

export const notices = (title, asset, standing) => standing.length > 0 && h("section", null,
  h("h2", null, title),
  quiet("Lasting changes, the most pressing first. A time holds if the rate does. Its range allows for noise, and for wear that speeds up."),
  table(title, ["Channel", "Since", "Off by", "Alarms at", "Outlook"], standing.map((notice) => line(asset, notice))));
