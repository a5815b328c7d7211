// The inspector: one node's numbers, its inputs, and the sum that makes its gradient.

const ROWS_AT_ONCE = 40;

function inspect(recording, node, time, { onVisit, onOpen, onClose }) {
  const { nodes, edges, consumer } = recording;
  const link = (other) => linkTo(recording, other, onVisit);
  const signed = (text) => html("b", { class: signOf(text) }, text ?? "not yet");
  const inputs = recording.edgesOf(node);
  const uses = recording.uses[node];
  const inputRow = (edge) => [
    link(edges.operand[edge]),
    nodes.data[edges.operand[edge]],
    edges.slope[edge],
  ];
  const users = new Set(uses.map((edge) => consumer[edge])).size;
  const byArrows = users < uses.length ? `, along ${counted(uses.length, "arrow")}` : "";
  const now = recording.gradAt(node, time);
  const isComplete = time >= recording.completeAt(node);
  const cause = recording.causeAt(node);
  const useRow = (edge) => [
    link(consumer[edge]),
    `${nodes.grad[consumer[edge]]} × ${edges.slope[edge]}`,
    time >= recording.timeOf(edge)
      ? signed(edges.contribution[edge])
      : html("span", { class: "unknown" }, edges.contribution[edge]),
  ];
  const parts = [
    html("button", { class: "close", "aria-label": "Close", onclick: onClose }, "×"),
    html("h2", {}, recording.name(node)),
    html("p", {}, `${recording.working(node) || nodes.role[node]} = `, bold(nodes.data[node])),
    nodes.purpose[node] && html("p", { class: "faint" }, nodes.purpose[node]),
    cause && html("p", { class: "broken" }, ...told(recording, cause, [node], onVisit)),
    onOpen &&
      html(
        "button",
        { onclick: onOpen },
        nodes.products[node].length ? "Open its products" : "Open its terms",
      ),
    html("h3", {}, isComplete ? "Gradient: " : "Gradient so far: ", signed(now)),
    node in nodes.theirs &&
      html(
        "p",
        { class: "wrong" },
        `Your backward pass ends at ${nodes.theirs[node]}, and it should end at ${nodes.grad[node]}.`,
      ),
    html(
      "p",
      { class: "faint" },
      uses.length
        ? `${isComplete ? "It is" : "It will be"} the sum over its ${counted(users, "consumer")}${byArrows}:`
        : "The backward pass starts here.",
    ),
    uses.length && table("consumers", ["consumer", "upstream × slope", "adds"], uses, useRow),
    inputs.length && html("h3", {}, counted(inputs.length, "input")),
    inputs.length && table("inputs", ["input", "data", "local slope"], inputs, inputRow),
  ];
  byId("inspector").replaceChildren(...parts.filter(Boolean));
}

/** A long table shows its rows a few at a time. */
function table(id, headings, items, cellsOf) {
  const body = html("tbody");
  const more = html("button", { class: "link", onclick: extend });
  function extend() {
    for (const item of items.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(html("tr", {}, ...cellsOf(item).map((cell) => html("td", {}, cell))));
    }
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === items.length;
  }
  extend();
  const head = html(
    "thead",
    {},
    html("tr", {}, ...headings.map((heading) => html("th", {}, heading))),
  );
  return html("div", { id }, html("table", {}, head, body), more);
}
