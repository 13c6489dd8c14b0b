// Views describe elements with `h`, and `patch` makes the page match. Elements are kept from poll to poll, so the
// focus, a selection and what was typed stay. A string is always a text node: users' text is never parsed as HTML.
//
// Properties are the element's own, and four more:
//   key     tells an element from its siblings
//   steady  while the pointer is over it, no child moves unasked: a new one goes last, and one that has gone is greyed
//   draw    a function that fills the element, in place of children
//   list    the id of a datalist

export const h = (tag, properties, ...children) => ({ tag, properties: properties ?? {}, children });

export function patch(parent, ...children) {
  const focused = document.activeElement;
  fill(parent, children, false);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

// Each child with its place. One that is left out, or a list that grows, changes no other's.
const placed = (children, path = "#") =>
  children.flatMap((child, i) => (Array.isArray(child) ? placed(child, `${path}${i}.`) : child ? [[child, path + i]] : []));

function fill(parent, children, held) {
  const old = new Map([...parent.childNodes].map((node) => [node.key, node]));
  const wanted = placed(children).map(([child, place]) => {
    const key = `${child.tag} ${child.properties?.key ?? place}`;
    const node = old.get(key) ?? (child.tag ? document.createElement(child.tag) : document.createTextNode(""));
    old.delete(key);
    return [Object.assign(node, { key }), child];
  });
  for (const node of old.values()) held ? (node.inert = true) : node.remove();
  wanted.forEach(([node, child], place) => {
    if (!held && parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
    else if (!node.parentNode) parent.append(node);
    if (child.tag) update(node, child);
    else if (node.data !== child) node.data = child;
  });
}

function update(element, { properties: { key, steady, draw, list, ...own }, children }) {
  const before = element.given ?? {};
  if (!draw) fill(element, children, steady && element.address === location.hash && element.matches(":hover"));
  for (const name in { ...before, ...own }) {
    if (own[name] !== before[name] && own[name] !== element[name]) element[name] = own[name] ?? "";
  }
  if (list) element.setAttribute("list", list);
  Object.assign(element, { given: own, address: location.hash, inert: false });
  if (draw) queueMicrotask(() => draw(element)); // once all is laid out, so that it knows its width
}
