// Every change is made in a dialog. It names what it acts on, starts empty, and stays open to report a failure.

import { refresh } from "./address.js";
import { h, patch } from "./dom.js";
import { button, controls } from "./parts.js";

// `fields` gives the form's content for its present values. `save` gets those, and may give the next dialog to open.
export function openDialog({ title, about, fields = () => [], verb, save, failed = "That was not saved." }) {
  const dialog = document.body.appendChild(Object.assign(document.createElement("dialog"), { ariaLabel: title }));
  const values = () => new FormData(dialog.querySelector("form") ?? undefined);
  let busy = false, trouble = "", next;

  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    [busy, trouble] = [true, ""];
    show();
    try {
      next = await save(values());
      dialog.close();
    } catch (error) {
      trouble = `${failed} ${error.message}`;
    }
    busy = false;
    show();
    dialog.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }

  function show() {
    patch(dialog, h("form", { onsubmit: submit, oninput: show },
      h("h2", null, title),
      about && h("p", { className: "about" }, about),
      h("div", null, fields(values())),
      trouble && h("p", { role: "alert", className: "banner urgent" }, trouble),
      controls(
        verb && h("button", { className: "main", ariaDisabled: String(busy) }, busy ? "Working…" : verb?.call?.(null, values()) ?? verb),
        button(verb ? "Cancel" : "Close", () => dialog.close(), { disabled: busy }),
      )));
  }

  dialog.oncancel = () => !busy;
  dialog.onclose = () => {
    dialog.remove();
    refresh();
    if (next?.title) openDialog(next);
  };
  show();
  dialog.showModal();
}

// For what needs no form, such as a download.
export async function attempt(title, work) {
  try {
    await work();
  } catch (error) {
    openDialog({ title, fields: () => h("p", { role: "alert", className: "banner urgent" }, error.message) });
  }
}
