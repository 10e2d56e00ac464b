// Reads a list of FHIR bundles on standard input, and prints the list of faults in each.
const { readFileSync } = require("node:fs");
const Ajv = require("ajv");
const { indexStructureDefinitionBundle, validateResource } = require("@medplum/core");
const { readJson } = require("@medplum/definitions");

const read = (name) => readJson(`fhir/r4/${name}.json`);
indexStructureDefinitionBundle(read("profiles-types"));
indexStructureDefinitionBundle(read("profiles-resources"));

// The definitions hold structure and invariants; the schema adds the closed lists of codes, such as a status.
const bundles = JSON.parse(readFileSync(0, "utf8"));
const { definitions } = read("fhir.schema");
const resourcesOf = (bundle) => bundle.entry.map((entry) => entry.resource);
// Each resource is checked on its own below, which saves compiling the schema of every other kind.
definitions.ResourceList = { type: "object" };
const ajv = new Ajv({ allErrors: true, logger: false, validateSchema: false }).addSchema({ definitions }, "fhir");

const codeSystems = new Map();
const codesIn = (parent) => (parent.concept ?? []).flatMap((one) => [[one.code, one.display], ...codesIn(one)]);
for (const { resource } of ["valuesets", "v3-codesystems", "v2-tables"].flatMap((name) => read(name).entry)) {
  if (resource.resourceType === "CodeSystem") codeSystems.set(resource.url, new Map(codesIn(resource)));
}

function unknownCodes(node) {
  if (typeof node !== "object") return [];
  const wrong = node.system?.includes("hl7.org") && codeSystems.get(node.system)?.get(node.code) !== node.display;
  return wrong ? [`no such code: ${JSON.stringify(node)}`] : Object.values(node).flatMap(unknownCodes);
}

function faults(resource) {
  const found = ajv.validate(`fhir#/definitions/${resource.resourceType}`, resource) ? [] : [ajv.errorsText()];
  let issues;
  try {
    issues = validateResource(resource);
  } catch (error) {
    issues = error.outcome.issue;
  }
  // Medplum cannot tell what kind of resource a urn:uuid leads to, and warns of every one.
  issues = issues.filter((issue) => !(issue.severity === "warning" && issue.details.text.includes('got "urn:uuid:')));
  return [...found, ...issues.map((issue) => `${issue.expression}: ${issue.details.text}`)];
}

const results = bundles.map((bundle) => [...[bundle, ...resourcesOf(bundle)].flatMap(faults), ...unknownCodes(bundle)]);
console.log(JSON.stringify(results));
