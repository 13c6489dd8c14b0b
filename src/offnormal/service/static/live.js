// The live page. It polls the service, and shows the view that the address names.
// A view has `load`, which fetches its data, and `render`, which describes that data and the plant's as elements.

import { address, link, linkWith } from "./address.js";
import { get } from "./api.js";
import { showBanner, showPlantBanner } from "./banner.js";
import { h, patch } from "./dom.js";
import { button, field, heading } from "./parts.js";
import { shareToken, signIn, signOut, token } from "./session.js";
import * as asset from "./view-asset.js";
import * as event from "./view-event.js";
import * as events from "./view-events.js";
import * as past from "./view-history.js";
import * as plant from "./view-plant.js";

const EVERY = 2000; // ms between polls
const VIEWS = new Map(Object.entries({ events, plant, history: past, event, asset }));
const TABS = [["events", "Events"], ["plant", "Plant"], ["history", "History"]];
const [header, main, footer] = ["header", "main", "footer"].map((tag) => document.querySelector(tag));

const scrolls = new Map(); // by address, for Back
let round = 0; // the answers of an earlier round are dropped
let timer, answered, shown, arrival, redraw;

function viewName() {
  const name = address().get("view") ?? ["event", "asset"].find((one) => address().has(one));
  return VIEWS.has(name) ? name : "events";
}

async function loadPlant() {
  const [me, { assets }, work, { links }, { receivers }] = await Promise.all([
    get("me"), get("assets"), get("worklist", { limit: 1 }),
    get("links"), get("receivers"),
  ]);
  return { me, assets, work, links, receivers, named: new Map(assets.map((one) => [one.asset, one])) };
}

function showHeader(me) {
  const tab = ([view, text]) => h("a", { href: link({ view }), ariaCurrent: view === viewName() ? "page" : "false" }, text);
  patch(header,
    h("nav", { ariaLabel: "Views" }, h("b", { className: "wide" }, "offnormal"), me && TABS.map(tab)),
    me?.name && h("span", { className: "quiet" }, me.name, h("span", { className: "wide" }, `, ${me.role}`), " ", button("Sign out", signOut)));
}

function showSignIn(error) {
  const onsubmit = (submitted) => {
    submitted.preventDefault();
    signIn(new FormData(submitted.target).get("token"));
    submitted.target.reset();
    poll();
  };
  const input = h("input", { type: "password", name: "token", autocomplete: "current-password", required: true, pattern: "\\s*[!-~]+\\s*" });
  if (error.status === 403) showBanner("attention", "That token may not view the plant", error.message);
  else showBanner("attention", token() ? "That token is not accepted" : "This service needs a token", "Whoever runs the service has one for you.");
  showHeader(null);
  main.className = "";
  show("sign in", h("form", { className: "controls", onsubmit }, field("Token", input), h("button", { className: "main" }, "Sign in")));
  main.querySelector("input").focus();
}

// Another place starts from its top, or from where Back left it. Other choices in one place leave the scroll alone.
function show(place, content) {
  patch(main, h("div", { key: place }, content));
  if (arrival && (place !== shown || arrival.paged)) {
    main.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  if (arrival?.scroll) scrollTo(0, arrival.scroll);
  [shown, arrival] = [place, null];
}

async function poll() {
  clearTimeout(timer);
  const mine = ++round, name = viewName(), view = VIEWS.get(name), place = `${name} ${address().get(name)}`;
  try {
    // A view that is refused, such as that of an event that has gone, leaves the banner working.
    const refusable = view.load().catch((error) => ([404, 422].includes(error.status) ? error : Promise.reject(error)));
    const [whole, data] = await Promise.all([loadPlant(), refusable]);
    if (mine !== round) return;
    answered = new Date().toLocaleTimeString("sv");
    showHeader(whole.me);
    showPlantBanner(whole);
    redraw = () => show(place, data instanceof Error ? [heading("Nothing is at this address"), h("p", null, data.message)] : view.render(data, whole));
    main.className = "";
    redraw();
    patch(footer, `Updated ${answered}. Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`);
  } catch (error) {
    if (mine !== round) return;
    if ([401, 403].includes(error.status)) return showSignIn(error);
    main.className = "stale";
    showBanner("urgent", "No answer from the service", answered ? `What is shown is from ${answered}.` : "", error.message);
  }
  timer = setTimeout(poll, EVERY);
}

function arrive(change) {
  const carried = address().get("token"); // by the link that `serve` prints
  if (carried) signIn(carried);
  if (change) {
    const page = (url) => new URLSearchParams(new URL(url).hash.slice(1)).getAll("before").join();
    scrolls.set(new URL(change.oldURL).hash, scrollY);
    arrival = { scroll: history.state && scrolls.get(location.hash), paged: page(change.oldURL) !== page(change.newURL) };
  }
  history.replaceState("visited", "", carried ? linkWith({ token: null }) : location.href);
  poll();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", arrive);
addEventListener("refresh", poll);
addEventListener("redraw", () => redraw());
document.addEventListener("visibilitychange", poll); // a hidden tab's timers are slowed
showHeader(null);
showBanner("no_data", "Connecting");
arrive();
shareToken(poll);
