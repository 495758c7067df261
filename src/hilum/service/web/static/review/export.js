// Downloading an export, so that a failure is told.

import { call } from "../app/api.js";
import { button, el } from "../app/dom.js";
import { notify } from "../app/notices.js";
import { plural } from "../app/words.js";

export function exportButton(label, base, query) {
  const element = button("", { onclick }, label);
  async function onclick() {
    Object.assign(element, { disabled: true, textContent: "Preparing the export…" });
    try {
      await download(await call(`${base}/export`, { query }));
    } catch (error) {
      notify(`the export failed: ${error.message}`, "bad");
    }
    Object.assign(element, { disabled: false, textContent: label });
  }
  return element;
}

async function download(response) {
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.+)"/);
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const count = Number(response.headers.get("X-Left-Out"));
  if (count)
    notify(`the export lacks ${plural(count, "film")} that cannot be opened; see its left-out.txt`, "bad");
}
