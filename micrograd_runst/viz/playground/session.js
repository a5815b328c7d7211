// Take all the learners through the same batches, a few milliseconds of work at a time.

/** Run a generator for about this long. True if it has ended, or is idle. */
function runFor(generator, milliseconds) {
  const deadline = performance.now() + milliseconds;
  do {
    const { done, value } = generator.next();
    if (done || value === "idle") return true;
  } while (performance.now() < deadline);
  return false;
}

class Session {
  rateFactor = 1;

  constructor(description) {
    const { models, table, width, trainingRows, epochs, batch, shuffle, generator } = description;
    Object.assign(this, { description, epochs, batch, shuffle, generator });
    const numbers = numbersOf(table);
    this.rows = range(0, numbers.length / width).map((i) =>
      numbers.subarray(i * width, (i + 1) * width),
    );
    this.training = this.rows.slice(0, trainingRows);
    this.validation = this.rows.slice(trainingRows);
    this.learners = models.map((model) => new Learner(model, this));
    this.stepsAnEpoch = Math.ceil(trainingRows / batch);
    this.allSteps = epochs * this.stepsAnEpoch;
    this.reset();
  }

  /** A new session, at its first step, with just one of the models. */
  copyWithOnly(index) {
    return new Session({ ...this.description, models: [this.description.models[index]] });
  }

  reset() {
    this.steps = this.wanted = 0;
    const seed = new Shuffler(this.generator).word();
    for (const learner of this.learners) learner.reset(seed);
    this.work = this.everyEpoch();
  }

  /** Work towards `wanted` steps for about this long. True if there is no more to do. */
  advance(milliseconds) {
    return runFor(this.work, milliseconds);
  }

  get allStopped() {
    return this.learners.every((learner) => learner.isStopped);
  }

  *everyEpoch() {
    const shuffler = new Shuffler(this.generator);
    const piece = Math.min(...this.learners.map(({ trainer }) => trainer.piece / this.batch));
    for (;;) {
      const order = this.shuffle ? shuffler.shuffled(this.training) : this.training;
      for (let step = 0; step < this.stepsAnEpoch; ) {
        while (this.steps + 1 > this.wanted || this.allStopped) yield "idle";
        const steps = Math.floor(
          Math.min(piece, this.wanted - this.steps, this.stepsAnEpoch - step),
        );
        const rows = order.slice(step * this.batch, (step + steps) * this.batch);
        for (const learner of this.learners) learner.train(rows, this.rateFactor);
        step += steps;
        this.steps += steps;
        yield;
      }
      for (const learner of this.learners) yield* learner.finishEpoch();
    }
  }
}
