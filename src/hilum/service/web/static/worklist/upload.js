// Films that are dropped or chosen, sent to be read one after another.

import { call } from "../app/api.js";
import { button, el, fill } from "../app/dom.js";
import { joined, plural, sentence } from "../app/words.js";

const MOST_LISTED = 20;

/** Shows how the uploads stand. They go on while another screen is open. */
export const uploads = el(".uploads", { role: "status" });
let batch = null;

export function takeDrops(zone, limit) {
  zone.addEventListener("dragover", ({ dataTransfer }) =>
    zone.classList.toggle("dropping", dataTransfer.types.includes("Files")),
  );
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", async ({ dataTransfer }) => {
    zone.classList.remove("dropping");
    const dropped = [...dataTransfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    upload((await Promise.all(dropped.filter(Boolean).map(filesOf))).flat(), limit);
  });
}

/** A hidden field, whose `click()` lets a person choose films. */
export function filePicker(limit) {
  const onchange = ({ target }) => {
    upload([...target.files], limit);
    target.value = "";
  };
  return el("input", { type: "file", multiple: true, hidden: true, onchange });
}

/** A file, or those of a folder in depth, without hidden ones. */
async function filesOf(entry) {
  if (entry instanceof File) return [entry];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let entries; (entries = await more()).length;) {
    for (const each of entries) if (!each.name.startsWith(".")) files.push(...(await filesOf(each)));
  }
  return files;
}

async function upload(files, limit) {
  if (batch) return files.forEach((file) => batch.files.push(file));
  batch = { files, added: 0, known: 0, refused: [] };
  for (const [index, file] of files.entries()) {
    fill(
      uploads,
      el("p", `Sending film ${index + 1} of ${files.length}`),
      el("progress", { value: index, max: files.length }),
    );
    try {
      if (file.size > limit) throw new Error(`the limit is ${limit / 1e6} MB a file`);
      const { status } = await call("films", { method: "POST", query: { name: file.name }, body: file });
      batch[status === 201 ? "added" : "known"]++;
    } catch (error) {
      batch.refused.push(el("li", el("b", file.name), " ", sentence(error.message)));
    }
  }
  showOutcome(batch);
  batch = null;
}

function showOutcome({ added, known, refused }) {
  const counts = joined(
    `${plural(added, "film")} added`,
    known && `${known} already there`,
    refused.length && `${refused.length} refused`,
  );
  const dismiss = button(".quiet", { onclick: () => fill(uploads) }, "Dismiss");
  fill(uploads, el("p", counts), dismiss, refused.length > 0 && el("ul", refused.slice(0, MOST_LISTED)));
}

addEventListener("beforeunload", (event) => batch && event.preventDefault());
