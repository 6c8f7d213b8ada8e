// What may come next in the text of a rule. Whether the text is right is for the parser to say.

const LAST_KEYWORD = /^(.*[\s(]|)(if|and|or|then|else|always|is|with)[\s(]+(.*)$/i;

const begins = (text, start) => text.toLowerCase().startsWith(start.toLowerCase());
const longest = (names, fits) => names.filter(fits).sort((a, b) => b.length - a.length)[0];

/** The text after the name that it begins with, or null. */
function afterName(text, names) {
  const name = longest(names, (each) => begins(text, `${each} `) || begins(text, `${each})`));
  return name === undefined ? null : text.slice(name.length).replace(/^[\s)]+/, "");
}

function expected(line, { variables, hedges }) {
  const [, head, keyword, rest] = LAST_KEYWORD.exec(line) ?? [];
  if (!keyword) return [line.trimStart(), ["if", "always"]];
  const concluding = /(^|\s)(then|always)(\s|$)/i.test(head + keyword);
  const names = variables.filter(({ output }) => output || !concluding).map(({ name }) => name);
  if (/with/i.test(keyword)) return [rest, []];
  if (!/is/i.test(keyword)) {
    const typed = rest.replace(/^(not[\s(]+)+/i, "");
    const after = afterName(typed, names);
    return after === null ? [typed, names.map((name) => `${name} is`)] : [after, ["is"]];
  }
  const subject = longest(names, (name) => head.trim().toLowerCase().endsWith(name.toLowerCase()));
  const terms = variables.find(({ name }) => name === subject)?.terms.map(({ name }) => name) ?? [];
  let typed = rest;
  while (!terms.some((term) => begins(term, typed)) && afterName(typed, hedges) !== null)
    typed = afterName(typed, hedges);
  const after = afterName(typed, terms);
  if (after !== null) return [after, concluding ? ["and", "with", "else"] : ["and", "or", "then"]];
  return [typed, [...terms, ...(typed ? hedges : ["not", "very"])]];
}

/** For the text before the caret: the word that has been begun, and what it could become. */
export function completions(before, design) {
  const [typed, words] = expected(before.split("\n").at(-1), design);
  return { typed, words: words.includes(typed) ? [] : words.filter((word) => begins(word, typed)) };
}
