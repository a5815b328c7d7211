// The picture of what a model has learnt. Which one suits depends on the data: see scene.py.

const STRONGEST_TINT = 0.5; // of a surface, so that the points on it stand out

/** The rows that are shown, the grid that a curve or surface is drawn on, and what they mean. */
class Scene {
  constructor(description, session) {
    Object.assign(this, description);
    this.points = this.shown.map((row) => session.rows[row]);
    this.isHeldOut = this.shown.map((row) => row >= session.training.length);
    const [across = [], up] = this.ticks;
    const rest = session.rows[0].slice(this.ticks.length);
    this.grid = up
      ? up.toReversed().flatMap((y) => across.map((x) => [x, y, ...rest]))
      : across.map((x) => [x, ...rest]);
    [this.columns, this.rows] = [across.length, up?.length ?? 1];
  }

  input(k) {
    return this.points.map((row) => row[k]);
  }

  /** For classes, each point's class. Otherwise its target number `k`. */
  actual(k = 0) {
    return this.labels ?? this.input(this.inputs.length + Math.min(k, this.targets.length - 1));
  }

  describe(point) {
    const first = this.inputs
      .slice(0, 2)
      .map((name, k) => `${name} = ${formatted(this.points[point][k])}`);
    return first.join(", ") + (this.inputs.length > 2 ? ", …" : "");
  }

  inputScale(k) {
    const [log, name] = [this.isLog[k], this.inputs[k]];
    return new Scale(extent(this.ticks[k]), { log, label: log ? `${name} (log scale)` : name });
  }

  /** The class that row `i` of `outputs` votes for, and by how much. */
  verdict({ outputs, threshold }, i) {
    const scores = outputs.map((column) => column[i]);
    if (scores.length === 1) scores.unshift(threshold);
    const best = scores.reduce((top, score, k) => (score > scores[top] ? k : top), 0);
    return [best, scores[best] - Math.max(...scores.toSpliced(best, 1))];
  }

  /** The name, number and perhaps text of the accuracy or the mean error: on held-out points if there are any. */
  score(onPoints, k) {
    const heldOut = this.isHeldOut.includes(true);
    const [which, actual] = [range(0, this.points.length), this.actual(k)];
    const judged = which.filter((i) => this.isHeldOut[i] === heldOut);
    const mean = (f) => total(judged.map(f)) / judged.length;
    const prefix = heldOut ? "validation " : "";
    if (!this.classes) {
      return [`${prefix}mean error`, mean((i) => Math.abs(onPoints.outputs[k][i] - actual[i]))];
    }
    const right = mean((i) => this.verdict(onPoints, i)[0] === actual[i]);
    return [`${prefix}accuracy`, right, `${(100 * right).toFixed(1)}%`];
  }

  /** Training points are solid, and held-out points are rings. */
  drawPoints(sheet, places, fill) {
    const radius = sheet.em * clamp(5 / Math.sqrt(places.length), 0.22, 0.36);
    places.forEach((place, i) => {
      if (this.isHeldOut[i]) sheet.dot(place, radius, paint("paper"), fill(i), radius / 2);
      else sheet.dot(place, radius, fill(i), places.length < 600 && paint("paper"));
    });
  }
}

// Each view draws output `k`, and returns where on the sheet each of the scene's points is.
// `onPoints` and `onGrid` are what the model made of those rows.

function curveView(sheet, scene, { onPoints, onGrid, k }) {
  const [xs, ys, across] = [scene.input(0), scene.actual(k), scene.inputScale(0)];
  const up = new Scale(extent(ys), { margin: 0.12, label: scene.targets[k] ?? "y" });
  const above = new Plot(sheet, across, up, { bottom: 0.58, footer: false });
  const places = xs.map((x, i) => above.at(x, ys[i]));
  above.inside(() => {
    scene.drawPoints(sheet, places, () => paint("line"));
    const curve = scene.ticks[0].map((x, i) => above.at(x, onGrid.outputs[k][i]));
    sheet.line(curve, "positive", { width: sheet.em / 6 });
  });

  const errors = ys.map((y, i) => onPoints.outputs[k][i] - y);
  const reach = roundedUp(largest(errors) || 1); // so it seldom moves
  const size = new Scale([-reach, reach], { margin: 0.06, label: "error" });
  const below = new Plot(sheet, across, size, { top: 0.58 });
  const misses = xs.map((x, i) => below.at(x, errors[i]));
  below.inside(() => scene.drawPoints(sheet, misses, (i) => paint(signColour(errors[i]))));
  return places;
}

function surfaceView(sheet, scene, { onGrid, k }) {
  const { classes, columns, rows } = scene;
  const [xs, actual, isFlat] = [scene.input(0), scene.actual(k), rows === 1];
  const ys = isFlat ? actual : scene.input(1);
  const up = isFlat ? classScale(scene, scene.targets[0]) : scene.inputScale(1);
  const plot = new Plot(sheet, scene.inputScale(0), up, { isMap: true });
  const places = xs.map((x, i) => plot.at(x, ys[i]));

  const [low, high] = extent(actual);
  const level = (y) => clamp((2 * y - low - high) / (high - low || 1), -1, 1);
  const shade = (i) => {
    if (!classes) {
      const height = level(onGrid.outputs[k][i]);
      return [signColour(height), 0.85 * Math.abs(height)];
    }
    const [winner, lead] = scene.verdict(onGrid, i);
    return [series(winner), STRONGEST_TINT * (0.15 + 0.85 * Math.tanh(lead))];
  };
  plot.inside(() => {
    sheet.picture(plot.box, columns, rows, shade);
    if (classes) return scene.drawPoints(sheet, places, (i) => paint(series(actual[i])));
    // A point has the colour that the surface should have there, so a good fit hides it.
    places.forEach((place, i) => {
      const [height, radius] = [level(actual[i]), 0.3 * sheet.em];
      sheet.dot(place, radius, paint("paper"));
      const fill = paint(signColour(height), 0.85 * Math.abs(height));
      sheet.dot(place, radius, fill, paint("ink", 0.6), scene.isHeldOut[i] ? 2 : 0.6);
    });
  });
  return places;
}

function scatterView(sheet, scene, { onPoints, k }) {
  const [actual, predicted] = [scene.actual(k), onPoints.outputs[k]];
  const scale = (word) =>
    new Scale(extent(actual), { margin: 0.15, label: `${word} ${scene.targets[k] ?? ""}` });
  const plot = new Plot(sheet, scale("actual"), scale("predicted"));
  const { low, high } = plot.up;
  const places = actual.map((y, i) => plot.at(y, clamp(predicted[i], low, high)));
  plot.inside(() => {
    sheet.line([plot.at(low, low), plot.at(high, high)], "ink", { dashes: [5, 4] });
    scene.drawPoints(sheet, places, () => paint("positive"));
  });
  return places;
}

function confusionView(sheet, scene, { onPoints }) {
  const [n, actual] = [scene.classes.length, scene.actual()];
  const downwards = classScale(scene, "actual class");
  [downwards.low, downwards.high] = [downwards.high, downwards.low];
  const plot = new Plot(sheet, classScale(scene, "predicted class"), downwards);
  const cells = actual.map((label, i) => label * n + scene.verdict(onPoints, i)[0]);
  const counts = new Int32Array(n * n);
  for (const cell of cells) counts[cell] += 1;
  const [most, centre] = [largest(counts), (cell) => plot.at(cell % n, Math.floor(cell / n))];
  const shade = (cell) => [
    cell % (n + 1) ? "negative" : "positive",
    STRONGEST_TINT * Math.sqrt(counts[cell] / most),
  ];
  plot.inside(() => sheet.picture(plot.box, n, n, shade, { smooth: false }));
  if (Math.min(plot.box.width / 1.6, plot.box.height) / n > sheet.em) {
    for (const cell of new Set(cells))
      sheet.text(`${counts[cell]}`, ...centre(cell), { ink: "ink" });
  }
  return cells.map(centre);
}

function classScale({ classes }, label) {
  return new Scale([-0.5, classes.length - 0.5], { label, names: classes });
}

const VIEWS = {
  curve: curveView,
  surface: surfaceView,
  scatter: scatterView,
  confusion: confusionView,
};
