"""Show a picture where Python itself runs in a browser (Pyodide), and so has no Graphviz.

The notebook's page does the drawing, with Viz.js, which is Graphviz compiled to WebAssembly.
"""

from __future__ import annotations

import html
import os

PUBLIC_VIZ_JS = "https://cdn.jsdelivr.net/npm/@viz-js/viz@3.31.0/dist/viz.js"

# It is the same for every picture: a user's text is only ever in the attributes that it reads.
SCRIPT = """{
  const holder = document.currentScript.previousElementSibling;
  const { address, source, engine } = holder.dataset;
  import(new URL(address, document.baseURI))
    .then(({ instance }) => (globalThis.microgradRunstGraphviz ??= instance()))
    .then((graphviz) => {
      const picture = graphviz.renderSVGElement(source, { engine });
      picture.style.cssText = "max-width: 100%; height: auto";
      holder.replaceChildren(picture);
    })
    .catch((error) => {
      holder.textContent = `This picture needs Graphviz from ${address}, which failed: ${error}. `
        + "mg.explore(root) shows a graph without it.";
    });
}"""


def as_html(source: str, engine: str) -> str:
    """HTML that draws the DOT `source` when a notebook shows it."""
    address = os.environ.get("MICROGRAD_RUNST_VIZ_JS", PUBLIC_VIZ_JS)
    settings = {"address": address, "source": source, "engine": engine}
    attributes = " ".join(f'data-{name}="{html.escape(text)}"' for name, text in settings.items())
    waiting = "If no picture appears here, run this cell again."
    return f"<div {attributes}>{waiting}</div><script>{SCRIPT}</script>"
