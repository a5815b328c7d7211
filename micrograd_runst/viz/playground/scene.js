// The data points that the page draws, and how well a model does on them. See scene.py.

const mean = (numbers) => total(numbers) / numbers.length;
const percent = (share, decimals) => `${(100 * share).toFixed(decimals)}%`;

/**
 * A point is a row of the data that is drawn, and is known by its place in `points`. The `grid`
 * holds made-up rows, evenly spaced, on which a curve or a surface is drawn. `onPoints` and `onGrid`
 * are what `Learner.look` gives for them.
 */
class Scene {
  constructor(description, session) {
    Object.assign(this, description);
    this.points = this.shown.map((row) => session.rows[row]);
    this.isHeldOut = this.shown.map((row) => row >= session.training.length);
    const all = range(0, this.points.length);
    this.training = all.filter((point) => !this.isHeldOut[point]);
    this.validation = all.filter((point) => this.isHeldOut[point]);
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

  /** Each point's class or, if the targets are numbers, its target number `k`. */
  actual(k = 0) {
    return this.labels ?? this.input(this.inputs.length + Math.min(k, this.targets.length - 1));
  }

  inputScale(k) {
    const [log, name] = [this.isLog[k], this.inputs[k]];
    return new Scale(extent(this.ticks[k]), { log, label: log ? `${name} (log scale)` : name });
  }

  /** The class that the model predicts for row `i`, and its lead over the next best class. */
  verdict({ outputs, threshold }, i) {
    const scores = outputs.map((column) => column[i]);
    if (scores.length === 1) scores.unshift(threshold);
    const best = scores.reduce((top, score, k) => (score > scores[top] ? k : top), 0);
    return [best, scores[best] - Math.max(...scores.toSpliced(best, 1))];
  }

  meanLoss(onPoints, points) {
    return mean(points.map((point) => onPoints.losses[point]));
  }

  /** The share of these points in the wrong class, or the mean absolute error of output `k`. */
  error(onPoints, points, k) {
    const actual = this.actual(k);
    const miss = this.classes
      ? (i) => this.verdict(onPoints, i)[0] !== actual[i]
      : (i) => Math.abs(onPoints.outputs[k][i] - actual[i]);
    return mean(points.map(miss));
  }

  /** The training error of always guessing the commonest class, or the mean of target `k`. */
  errorOfGuessing(k) {
    const all = this.actual(k);
    const actual = this.training.map((point) => all[point]);
    if (!this.classes) {
      const guess = mean(actual);
      return mean(actual.map((y) => Math.abs(y - guess)));
    }
    const counts = this.classes.map(() => 0);
    for (const label of actual) counts[label] += 1;
    return 1 - largest(counts) / actual.length;
  }

  /** Say where a point is, what its target is, and what the model makes of it. */
  describe(point, onPoints, k) {
    const inputs = this.inputs
      .slice(0, 2)
      .map((name, i) => `${name} = ${formatted(this.points[point][i])}`);
    const where = inputs.join(", ") + (this.inputs.length > 2 ? ", …" : "");
    const [target, output] = [this.actual(k)[point], formatted(onPoints.outputs[k][point])];
    if (!this.classes) return `${where}: target ${formatted(target)}, predicted ${output}`;
    const predicted = this.classes[this.verdict(onPoints, point)[0]];
    const reason =
      onPoints.outputs.length > 1
        ? "the largest output"
        : `the output ${output} is ${predicted === "1" ? "" : "not "}above ${onPoints.threshold}`;
    return `${where}: target class ${this.classes[target]}, predicted ${predicted} (${reason})`;
  }
}
