// The HTTP API's documentation, drawn from its OpenAPI description.

import { el } from "./dom.js";
import { example } from "./examples.js";

export async function referenceScreen() {
  const api = await (await fetch("openapi.json")).json();
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const tags = [...new Set(operations.map(({ tags }) => tags[0]))];
  const schemas = api.components.schemas;
  return el(
    ".page.reference",
    el("h1", "HTTP API"),
    el(
      "p.muted",
      prose(api.info.description),
      " Clients can be made from ",
      el("a", { href: "openapi.json" }, "openapi.json"),
      ".",
    ),
    el("h2", "Errors"),
    errors(operations),
    tags.map((tag) => [
      el("h2", tag),
      operations.filter(({ tags }) => tags[0] === tag).map((each) => operation(each, schemas)),
    ]),
  );
}

function errors(operations) {
  const all = Object.entries(Object.assign({}, ...operations.map(({ responses }) => responses)));
  const line = ([status, { description }]) => el("li", el("code", status), " ", prose(description));
  return [
    el("p.muted", prose('The body of an error is `{"detail": "the cause"}`.')),
    el("ul.errors", all.filter(([status]) => status >= 400).map(line)),
  ];
}

function operation(route, schemas) {
  const { path, method, summary, description, parameters = [], requestBody, responses } = route;
  const [status, answer] = Object.entries(responses)[0];
  const body = (heading, { content = {} }) => {
    const [type, { schema } = {}] = Object.entries(content)[0] ?? [];
    return [el("h3", heading, " ", el("span.muted", type ?? "")), schema && shape(schema, schemas)];
  };
  return el(
    "details",
    el("summary", el(`b.${method}`, method.toUpperCase()), el("code", path), el("span.muted", summary)),
    el("p", prose(description)),
    el("pre", el("code", example(route, schemas))),
    parameters.length > 0 && [
      el("h3", "Parameters"),
      el(
        "ul",
        parameters.map((each) => field(each.name, each.schema, schemas)),
      ),
    ],
    requestBody && body("Body", requestBody),
    body(`Answer ${status}`, answer),
  );
}

/** The fields of the object that a schema is, holds or may be. */
function shape(schema, schemas) {
  const inner = schema.$ref
    ? schemas[schema.$ref.split("/").pop()]
    : (schema.items ?? schema.anyOf?.[0] ?? (!schema.properties && schema.additionalProperties));
  if (inner) return shape(inner, schemas);
  const fields = Object.entries(schema.properties ?? {}).map(([name, each]) => field(name, each, schemas));
  return (
    fields.length > 0 && [schema.description && el("p.muted", prose(schema.description)), el("ul", fields)]
  );
}

function field(name, schema, schemas) {
  const notes = [
    schema.default != null &&
      typeof schema.default !== "object" &&
      `default ${JSON.stringify(schema.default)}`,
    schema.description,
  ].filter(Boolean);
  return el(
    "li",
    el("code", name),
    " ",
    el("span.type", typeOf(schema)),
    " ",
    el("span.muted", notes.join(". ")),
    shape(schema, schemas),
  );
}

function typeOf(schema) {
  if (schema.$ref) return "object";
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  if (!schema.properties && typeof schema.additionalProperties === "object")
    return `${typeOf(schema.additionalProperties)} by name`;
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  return schema.items ? `list of ${typeOf(schema.items)}` : (schema.format ?? schema.type);
}

function prose(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}
