// Build the page's elements. Text only ever goes in as text nodes, so a label cannot be markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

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
