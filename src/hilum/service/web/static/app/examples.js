// A curl command for a route of the HTTP API, from the examples and types in its OpenAPI description.

const BY_TYPE = { integer: 1, number: 1, boolean: true, string: "1", array: [] };

export function example({ path, method, parameters = [], requestBody, responses }, schemas) {
  const url = new URL(`.${path}`, location.href);
  for (const { name, in: place, required, schema } of parameters) {
    const value = sample(schema, schemas);
    if (place === "path") url.pathname = url.pathname.replace(encodeURI(`{${name}}`), value);
    else if (place === "query" && (required || schema.examples)) url.searchParams.append(name, value);
  }
  const json = requestBody?.content["application/json"];
  const isFile = responses[200] && !responses[200].content?.["application/json"] && path !== "/metrics";
  return [
    "curl",
    method !== "get" && `-X ${method.toUpperCase()}`,
    json && `--json '${JSON.stringify(sample(json.schema, schemas))}'`,
    requestBody && !json && "--data-binary @film.png",
    isFile &&
      `-o ${url.pathname
        .split("/")
        .pop()
        .replace(/^export$/, "export.zip")}`,
    `'${url}'`,
  ]
    .filter(Boolean)
    .join(" ");
}

function sample(schema, schemas) {
  if (schema.examples) return schema.examples[0];
  const inner = schema.$ref ? schemas[schema.$ref.split("/").pop()] : schema.anyOf?.[0];
  if (inner) return sample(inner, schemas);
  if (schema.type !== "object") return schema.enum?.[0] ?? schema.minimum ?? BY_TYPE[schema.type];
  return Object.fromEntries(
    (schema.required ?? []).map((name) => [name, sample(schema.properties[name], schemas)]),
  );
}
