// The note beside the loss curves that gives one model's diagnosis, and a button for its remedy.

class Note {
  remedy = {};

  /** `page` has `startAgain(learner, factor)`, `stopEarly(learner)` and `wake()`. */
  constructor(session, index, scene, page) {
    const learner = session.learners[index];
    Object.assign(this, { session, learner, page, trials: new Trials(session, index, scene) });
    Object.assign(this, fromTemplate("note", index));
    this.part("who").textContent = session.learners.length > 1 ? learner.name : "";
    this.part("remedy").onclick = () => {
      if (this.remedy.stopEarly) page.stopEarly(learner);
      else page.startAgain(learner, this.remedy.factor);
    };
  }

  show(diagnosis) {
    this.remedy = findRemedy(diagnosis, this.learner, this.trials, this.session.steps);
    if (this.remedy.needsTrials) this.page.wake();
    this.element.classList.toggle("trouble", Boolean(diagnosis.trouble));
    setText(this.part("heading"), diagnosis.heading ? `${diagnosis.heading}:` : "");
    setText(this.part("sentence"), diagnosis.sentence);
    setText(this.part("advice"), this.remedy.sentence ?? "");
    setText(this.part("remedy"), this.remedy.button ?? "");
  }
}

/** Leave unchanged text alone, or a screen reader would say it again at every frame. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
