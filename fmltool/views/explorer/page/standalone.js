// The viewer without a server: its numbers come from the system's generated JavaScript.

import { between } from "./charts.js";
import { Viewer } from "./viewer.js";

const FLAG = { outside: 1, noRuleFires: 4 };
const MOST_FIRINGS = 20;

export function start(system, code) {
  const lines = new Map(system.lines);
  const source = {
    terms: async (name) => ({ lines: lines.get(name) }),
    view: async (values, surface) => ({
      ...inference(system, code, values),
      surface: surface && sweep(system, code, surface),
    }),
  };
  new Viewer(document.getElementById("viewer"), source).show(system);
}

function inference(system, code, values) {
  const [results, degrees, scores] = [
    code.evaluate(values),
    code.degrees(values),
    code.scores?.(values),
  ];
  const strengths = code.strengths(values)[""];
  const outputs = system.outputs.map(({ name, terms, classes }) => {
    const firings = system.rules
      .flatMap(([label, text, conclusions], rule) =>
        conclusions
          .filter(([variable]) => variable === name)
          .map(([, term, otherwise]) => ({
            rule,
            term,
            text,
            label: otherwise ? `${label} (else)` : label,
            strength: otherwise ? 1 - strengths[rule] : strengths[rule],
          })),
      )
      .filter(({ strength }) => strength > 0)
      .sort((a, b) => b.strength - a.strength);
    const total = firings.reduce((sum, { strength }) => sum + strength, 0);
    return {
      value: Number.isNaN(results[name]) ? null : results[name],
      // Far from all Gaussians the strengths round to 0, although rules fire.
      count:
        new Set(firings.map(({ rule }) => rule)).size ||
        (code.flags(values) & FLAG.noRuleFires ? 0 : undefined),
      firings: firings
        .slice(0, MOST_FIRINGS)
        .map((each) => ({ ...each, share: each.strength / total })),
      scores: classes ? terms.map((label) => scores[name][label]) : undefined,
    };
  });
  return {
    outputs,
    outside: system.warnsOutside && code.flags(values) & FLAG.outside,
    degrees: system.keys.map(([name, terms]) => [
      name,
      terms.map((term) => degrees[name]?.[term] ?? null),
    ]),
  };
}

function sweep(system, code, { over, output, label, held }) {
  const place = system.outputs.findIndex(({ name }) => name === output);
  const { classes, terms } = system.outputs[place];
  const points = over.length > 1 ? 41 : 201;
  const [xs, ys = [{}]] = over.map((name) => {
    const { labels, range } = system.inputs.find((input) => input.name === name);
    const cells =
      labels ?? Array.from({ length: points }, (_, at) => between(at / (points - 1), range));
    return cells.map((cell) => ({ [name]: cell }));
  });
  const height = (values) => {
    if (label !== undefined) return code.scores(values)[output][label];
    const value = code.evaluate(values)[output];
    if (classes) return value === null ? null : terms.indexOf(value);
    const unfired = value === system.defaults[place] && code.flags(values) & FLAG.noRuleFires;
    return unfired || !Number.isFinite(value) ? null : value;
  };
  return ys.map((y) => xs.map((x) => height({ ...held, ...x, ...y })));
}
