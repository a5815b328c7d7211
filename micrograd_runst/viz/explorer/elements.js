// Build the picture's elements, and style their numbers.

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(byId("board").namespaceURI, tag), attributes, children);
}

/** The style for a number. null is a number that has not been computed yet. */
function signOf(text) {
  if (text === null) return "unknown";
  const x = magnitude(text);
  return !Number.isFinite(x) ? "broken" : x > 0 ? "positive" : x < 0 ? "negative" : "zero";
}

function withSign(text) {
  return ({ positive: "▲ ", negative: "▼ " }[signOf(text)] ?? "") + (text ?? "not yet");
}

function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  return [...letters.slice(0, most / 3), "…", ...letters.slice((-2 * most) / 3)].join("");
}
