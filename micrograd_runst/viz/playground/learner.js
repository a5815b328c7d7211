// One model's compiled programs, and its progress. All the arithmetic happens in those programs.
//
// The `state` is the number in each Value of the model and its optimiser. Each program has a
// memory of its own, and its `places` say where in it each of those numbers goes.

const MOST_EPOCHS_KEPT = 4096; // beyond that, the loss curve keeps every second point, and so on

const numbersOf = (base64) => new Float64Array(bytesOf(base64).buffer);
const total = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** Python sends lists of places as differences, which compress well. */
function summed(differences) {
  let place = 0;
  return Int32Array.from(differences, (difference) => (place += difference));
}

class ModelProgram extends Program {
  constructor(description) {
    super(description);
    this.places = summed(description.places);
    this.piece = description.piece; // rows that take a few milliseconds
  }

  write(state) {
    const { places, memory } = this;
    for (let i = 0; i < places.length; i++) if (places[i] >= 0) memory[places[i]] = state[i];
    return this;
  }

  /** Copy this program's numbers into `state`, and say whether all that changed are finite. */
  read(state) {
    const { places, memory } = this;
    let finite = true;
    for (let i = 0; i < places.length; i++) {
      const number = places[i] >= 0 ? memory[places[i]] : state[i];
      if (!Number.isFinite(number) && !Object.is(number, state[i])) finite = false;
      state[i] = number;
    }
    return finite;
  }
}

class Learner {
  /** `data` has the `training` rows, the `validation` rows, and the number of `epochs` in a run. */
  constructor(description, { training, validation, epochs }) {
    Object.assign(this, description, { training, validation, epochs });
    this.initial = numbersOf(description.initial);
    this.trainer = new ModelProgram(description.trainer);
    this.viewer = new ModelProgram(description.viewer);
  }

  reset(seed) {
    [this.state, this.safe] = [this.initial.slice(), this.initial.slice()];
    this.trainer.write(this.state).random = uniformFrom(seed);
    this.history = { epoch: [], training: [], validation: [], every: 1 };
    this.loss = this.divergedIn = undefined; // `loss` is the mean over this epoch's batches so far
    this.best = undefined; // the epoch with the lowest validation loss, and its state
    this.isStoppedEarly = false;
    this.epoch = this.rowsSeen = this.lossSoFar = 0;
    this.ownFactor = 1; // a remedy multiplies this model's rate alone
    this.factorsUsed = new Set();
    this.forgetLosses();
  }

  get isStopped() {
    return Boolean(this.divergedIn) || this.isStoppedEarly;
  }

  /** The schedule's rate for this epoch, times the reader's `factor`. */
  rate(factor) {
    return factor * this.ownFactor * this.rates[Math.min(this.epoch, this.rates.length - 1)];
  }

  train(rows, factor) {
    if (this.isStopped) return;
    if (this.rateAddress >= 0) this.trainer.memory[this.rateAddress] = this.rate(factor);
    this.factorsUsed.add(factor * this.ownFactor);
    this.forgetLosses();
    this.lossSoFar += total(this.trainer.run(rows));
    this.rowsSeen += rows.length;
    if (Number.isFinite(this.lossSoFar)) this.loss = this.lossSoFar / this.rowsSeen;
    else this.diverge();
  }

  /** Bring `state` up to date. It is always finite. */
  sync() {
    if (!this.isStopped && !this.trainer.read(this.state)) this.diverge();
    return this.state;
  }

  /** As in `fit`, the weights go back to the start of the epoch. */
  diverge() {
    this.divergedIn = this.epoch + 1;
    this.goBackTo(this.safe);
  }

  stopEarly() {
    this.isStoppedEarly = true;
    this.goBackTo(this.best.state);
  }

  goBackTo(state) {
    this.state.set(state);
    this.rowsSeen = 0;
    this.forgetLosses();
  }

  /** The weights have changed. Running `measuring` to its end fills in `measured` again. */
  forgetLosses() {
    this.measured = {};
    this.measuring = this.measure();
  }

  *measure() {
    this.sync();
    const { measured } = this;
    for (const rows of ["training", "validation"])
      measured[rows] = yield* this.meanLoss(this[rows]);
  }

  /** It yields now and then, as the rows may be many. */
  *meanLoss(rows) {
    const { viewer } = this;
    let sum = 0;
    for (let start = 0; start < rows.length; start += viewer.piece) {
      const results = viewer.write(this.state).run(rows.slice(start, start + viewer.piece));
      for (let at = 0; at < results.length; at += viewer.outputs) sum += results[at];
      yield;
    }
    return sum / rows.length;
  }

  *finishEpoch() {
    this.sync();
    this.validationLoss = yield* this.meanLoss(this.isStopped ? [] : this.validation);
    if (this.isStopped) return;
    this.safe.set(this.state);
    this.epoch += 1;
    this.rowsSeen = this.lossSoFar = 0;
    if (this.validationLoss < (this.best?.loss ?? Infinity)) {
      this.best = { epoch: this.epoch, loss: this.validationLoss, state: this.state.slice() };
    }
    this.remember();
  }

  remember() {
    const { history } = this;
    if (this.epoch % history.every) return;
    history.epoch.push(this.epoch);
    history.training.push(this.loss);
    history.validation.push(this.validationLoss);
    if (history.epoch.length === MOST_EPOCHS_KEPT) {
      for (const key of ["epoch", "training", "validation"]) {
        history[key] = history[key].filter((_, i) => i % 2);
      }
      history.every *= 2;
    }
  }

  /** What the model makes of `rows`. The viewer gives a loss, the outputs, then the neurons. */
  look(rows, state = this.sync()) {
    const results = this.viewer.write(state).run(rows);
    const { outputs: width } = this.viewer;
    const column = (k) => {
      const numbers = new Float64Array(rows.length);
      for (let i = 0; i < rows.length; i++) numbers[i] = results[i * width + k];
      return numbers;
    };
    return {
      losses: column(0),
      threshold: this.threshold, // a single output above this predicts the second class
      outputs: range(0, this.outputs).map((k) => column(1 + k)),
      activation: (neuron) => column(1 + this.outputs + 2 * neuron),
      slope: (neuron) => column(2 + this.outputs + 2 * neuron),
    };
  }

  /** Every number of the forward and backward pass for one row, as the explorer wants them. */
  backwardPass(row) {
    this.recorder ??= new ModelProgram(this.explorer.recorder);
    return this.recorder.write(this.sync()).run([row]);
  }
}
