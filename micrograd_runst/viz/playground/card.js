// One model's part of the page: its figures, its view, its network, and the point that is chosen.

/** Copy one of the page's templates for model number `index`. `part` finds a class inside it. */
function fromTemplate(id, index) {
  const element = byId(id).content.firstElementChild.cloneNode(true);
  element.style.setProperty("--model", `var(--${modelColour(index)})`);
  return { element, part: (name) => element.querySelector(`.${name}`) };
}

class Card {
  chosen; // the point under the pointer, or the one that the arrow keys have reached
  pointedAt; // the number of the network's square that is under the pointer

  /** `page` has `explore(learner, point, description)` and `redraw()`. */
  constructor(learner, index, scene, page) {
    Object.assign(this, { learner, scene, page }, fromTemplate("card", index));
    this.timesOpened = scene.points.map(() => 0);
    const { part } = this;

    this.element.ariaLabel = part("name").textContent = learner.name;
    part("download").onclick = () => download(learner);
    const [network, view] = [part("network"), part("view")];
    network.parentElement.hidden = !learner.layers.length;
    network.parentElement.style.flexGrow = Math.max(1, learner.layers.length - 2) ** 2; // for depth
    network.onpointermove = network.onclick = (event) => this.pointAt(this.tileAt(event));
    network.onpointerleave = () => this.pointAt(undefined);
    view.onpointermove = (event) => this.choose(this.pointUnder(event));
    view.onpointerleave = view.onblur = () => byId("explorer").open || this.choose(undefined);
    view.onclick = (event) => this.explore(this.pointUnder(event));
    view.onkeydown = (event) => this.onKey(event);
    part("output").hidden = learner.outputs === 1 || Boolean(scene.classes);
    part("output").append(
      ...range(0, learner.outputs).map((k) => html("option", {}, `output ${k}`)),
    );
    part("rows").hidden = scene.view !== "confusion" || !scene.validation.length;
    part("rows").value = scene.validation.length ? "validation" : "training";
    part("output").onchange = part("rows").onchange = page.redraw;
  }

  /** Draw the model as it is now, and return its diagnosis. */
  draw(rateFactor) {
    const { learner, scene, part } = this;
    const [onPoints, onGrid] = [learner.look(scene.points), learner.look(scene.grid)];
    this.seen = { onPoints, onGrid, k: part("output").selectedIndex, rows: part("rows").value };
    const diagnosis = diagnose(learner, scene, onPoints);
    this.writeFigures(learner.rate(rateFactor)); // first, as they take room from the pictures

    const sheet = new Sheet(part("view"));
    this.view = VIEWS[scene.view](sheet, scene, this.seen);
    const place = this.view.places[this.chosen];
    if (place) sheet.dot(place, 0.7 * sheet.em, null, paint("ink"), 2.5);
    if (learner.layers.length) {
      const network = new Sheet(part("network"));
      this.tiles = drawNetwork(network, scene, learner, this.seen, diagnosis.health);
      part("network").ariaLabel = describeNetwork(learner.layers, diagnosis.health);
    }
    return diagnosis;
  }

  /** Every figure is of the weights as they are now, which are those that Download gives. */
  writeFigures(rate) {
    const { learner, scene, seen, part } = this;
    const figure = (name, value, text = formatted(value), prefix = "") =>
      html("span", {}, `${name} `, html("data", { value, "data-name": prefix + name }, text));
    const line = (rows, prefix) => {
      const loss = learner.measured[rows] ?? scene.meanLoss(seen.onPoints, scene[rows]);
      const error = scene.error(seen.onPoints, scene[rows], seen.k);
      const score = scene.classes
        ? ["accuracy", 1 - error, percent(1 - error, 1)]
        : ["mean error", error, undefined];
      const parts = [figure("loss", loss, undefined, prefix), figure(...score, prefix)];
      return html("p", {}, html("i", {}, rows), ...parts);
    };
    part("figures").replaceChildren(
      line("training", ""),
      ...(scene.validation.length ? [line("validation", "validation ")] : []),
    );
    const hasRate = learner.rateAddress >= 0;
    part("rate").replaceChildren(
      hasRate ? figure("rate", rate, brief(+rate.toPrecision(2))) : "",
      learner.rates.length > 1 ? ", on a schedule" : "",
    );
  }

  /** Words for the point or the neuron that the reader is pointing at, if there is one. */
  get hint() {
    if (this.chosen === undefined) return this.tiles?.[this.pointedAt]?.words();
    const { excuse } = this.learner.explorer;
    return this.describe(this.chosen) + (excuse ? `. ${excuse}` : "");
  }

  describe(point) {
    return this.scene.describe(point, this.learner.look(this.scene.points), this.seen.k);
  }

  /** Where points share a place, as in a confusion matrix, each click opens the next of them. */
  pointUnder({ offsetX, offsetY }) {
    const points = this.view?.pointsAt(offsetX, offsetY) ?? [];
    return points.toSorted((a, b) => this.timesOpened[a] - this.timesOpened[b])[0];
  }

  tileAt({ offsetX, offsetY }) {
    return this.tiles?.findIndex(
      ({ x, y, width, height }) =>
        clamp(offsetX, x, x + width) === offsetX && clamp(offsetY, y, y + height) === offsetY,
    );
  }

  pointAt(tile) {
    if (tile !== this.pointedAt) this.page.redraw();
    this.pointedAt = tile;
  }

  choose(point) {
    if (point !== this.chosen) this.page.redraw();
    this.chosen = point;
  }

  explore(point) {
    this.choose(point);
    if (point === undefined || this.learner.explorer.excuse) return;
    this.timesOpened[point] += 1;
    this.page.explore(this.learner, point, this.describe(point));
  }

  /** The arrows go through the points from left to right. */
  onKey(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -10, ArrowUp: 10 }[event.key];
    if (!this.view || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    const { places } = this.view;
    const order = range(0, places.length)
      .filter((point) => places[point])
      .sort((a, b) => places[a][0] - places[b][0]);
    if (move) this.choose(order.at((order.indexOf(this.chosen) + move) % order.length));
    else this.explore(this.chosen ?? order[0]);
  }
}
