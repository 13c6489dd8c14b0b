// The service's HTTP routes.

import { query } from "./address.js";
import { token } from "./session.js";

const POLL_WAIT = 10_000; // ms
const WORK_WAIT = 300_000; // ms, for an accept or an export

export const assetRoute = (asset) => `assets/${encodeURIComponent(asset)}`;

async function request(method, path, body, wait) {
  const headers = { "Content-Type": "application/json", ...(token() && { Authorization: `Bearer ${token()}` }) };
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store", signal: AbortSignal.timeout(wait) };
  const answer = await fetch(`v1/${path}`, options).catch(() => {
    throw new Error("The service did not answer.");
  });
  if (answer.ok) return answer;
  const { detail = `the service answered ${answer.status}` } = await answer.json().catch(() => ({}));
  const cause = Array.isArray(detail) ? detail[0].msg : detail;
  throw Object.assign(new Error(`${cause[0].toUpperCase()}${cause.slice(1).replace(/\.$/, "")}.`), { status: answer.status });
}

export const get = async (path, values = {}) => (await request("GET", `${path}?${query(values)}`, undefined, POLL_WAIT)).json();

// For a part that a view can do without, such as the trends of an asset that was deleted.
export const getIfAny = (...given) => get(...given).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function send(method, path, body) {
  const answer = await request(method, path, body, WORK_WAIT);
  return answer.status === 204 ? null : answer.json();
}

// A plain link would not carry the token.
export async function download(path, values, name = path) {
  const answer = await request("GET", `${path}?${query(values)}`, undefined, WORK_WAIT);
  const href = URL.createObjectURL(await answer.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), WORK_WAIT);
}
