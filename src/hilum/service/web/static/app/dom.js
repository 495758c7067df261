// Building elements. Text only ever enters a page as text nodes, so a name can never become markup.

const SVG = "http://www.w3.org/2000/svg";

/** `el("a.quiet", {href, onclick}, "text", child)`. Children that are null or false are left out. */
export function el(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), selector, rest);
}

export function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
  );
  return node;
}

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  return fill(node, rest);
}

/** A button that a click does not focus, so that Enter keeps its meaning on the screen. */
export function button(selector, attributes, ...children) {
  const onmousedown = (event) => event.preventDefault();
  return el(`button${selector}`, { type: "button", onmousedown, ...attributes }, ...children);
}

export function section(heading, ...children) {
  return el("section", el("h2", heading), ...children);
}

export function meter(share) {
  return el("span.meter", { "--share": share });
}
