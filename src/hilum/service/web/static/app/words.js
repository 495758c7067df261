// Numbers and times as they are shown. What is said of a reading comes worded from the server.

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function sentence(text) {
  return capital(text).replace(/(?<![.?])$/, ".");
}

export function plural(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function day(time) {
  return new Date(time).toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric" });
}

export function moment(time) {
  return `${day(time)}, ${new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" })}`;
}

export function fileName(path) {
  return path.split(/[\\/]/).at(-1) || path;
}

export function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}
