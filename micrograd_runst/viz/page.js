// What every page's script begins with. Text only goes in as text, so a label cannot be markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** As `number` in text.py: four decimals, or four significant digits below 1. */
function formatted(x) {
  if (!Number.isFinite(x)) return x > 0 ? "inf" : x < 0 ? "-inf" : "nan";
  if (Math.abs(x) >= 1 && Math.abs(x) < 1e7) return String(+(+x.toFixed(4)).toPrecision(7));
  const [digits, power] = x.toExponential(3).split("e");
  if (Math.abs(x) < 1 && power >= -4) return String(+x.toPrecision(4));
  return `${+digits}e${power[0]}${power.slice(1).padStart(2, "0")}`;
}

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function range(start, stop) {
  return Array.from({ length: stop - start }, (_, k) => start + k);
}

function counted(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}
