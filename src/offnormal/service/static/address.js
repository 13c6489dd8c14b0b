// What is shown is in the address, after the #. So Back goes back, and any view can be sent on.

export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value || value === false));
}

export const address = () => new URLSearchParams(location.hash.slice(1));

export const link = (values) => `#${query(values)}`;

// The present view, with some of its choices changed.
export function linkWith(changes) {
  const now = address();
  return link({ ...Object.fromEntries([...now.keys()].map((name) => [name, now.getAll(name)])), ...changes });
}

export const refresh = () => dispatchEvent(new Event("refresh"));

// For typing, of which Back should not retrace each letter.
export function amend(changes) {
  history.replaceState(history.state, "", linkWith(changes));
  dispatchEvent(new Event("redraw"));
}
