// The labelling card. Keys pressed while a decision is being saved wait for the next card.
// `data.html` was escaped by ui/label_card.py; all other text is set as text.

const FALLBACK_KEYS = { none: "0", other: "o", unsure: "u" };
const ALONE = ["none", "unsure"];

function element(tag, text, ...children) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  made.append(...children);
  return made;
}

class Desk {
  constructor(root) {
    this.root = root;
    this.part = (name) => root.querySelector(`.cl-${name}`);
    this.waiting = [];
    for (const action of ["save", "skip", "undo"]) this.part(action).onclick = () => this.send(action);
    const listening = new AbortController();
    const onKey = (event) => (root.isConnected ? this.keyDown(event) : listening.abort());
    document.addEventListener("keydown", onKey, { signal: listening.signal });
  }

  show(data, trigger) {
    const card = [data.turn, data.item, data.author].join();
    Object.assign(this, { data, trigger });
    this.part("item").innerHTML = data.html;
    for (const name of ["item", "answers", "save", "skip"]) this.part(name).hidden = !data.item;
    this.part("finished").hidden = Boolean(data.item);
    if (card !== this.card) {
      const { categories = [], verdict = null, fluency = null, note = "" } = data.answers ?? {};
      Object.assign(this, { card, categories, verdict, fluency, busy: false, rating: false });
      this.part("note").value = note;
      Object.assign(this.root.dataset, { turn: data.turn, author: data.author });
      this.root.focus({ preventScroll: true });
    }
    this.draw();
    while (!this.busy && this.waiting.length) this.press(this.waiting.shift());
  }

  draw() {
    const { data, part } = this;
    this.keys = {};
    const button = (key, name, pressed, act, meaning) => {
      const made = element("button", "", element("kbd", key.toUpperCase()), element("b", name));
      if (meaning) made.append(element("span", meaning));
      made.setAttribute("aria-pressed", pressed);
      made.onclick = () => (act(), this.draw(), this.root.focus({ preventScroll: true }));
      if (key) this.keys[key] = made;
      return made;
    };
    const category = (key, [name, meaning]) =>
      button(key, name, this.categories.includes(name), () => this.toggle(name), meaning);
    part("codebook").replaceChildren(
      ...data.categories.map((entry, at) => category(at < 9 ? `${at + 1}` : "", entry)),
      ...Object.entries(data.fallbacks).map((entry) => category(FALLBACK_KEYS[entry[0]], entry)),
    );
    const choose = (field, value) => () => (this[field] = this[field] === value ? null : value);
    part("verdicts").replaceChildren(
      ...Object.entries(data.verdicts).map(([name, meaning]) =>
        button(name[0], name, this.verdict === name, choose("verdict", name), meaning),
      ),
    );
    part("fluency").replaceChildren(
      button("f", "Fluency", this.rating, () => (this.rating = !this.rating)),
      ...[0, 1, 2, 3, 4, 5].map((n) => button("", `${n}`, this.fluency === n, choose("fluency", n))),
      element("small", "0 is nonsense, 5 is natural"),
    );
    part("hint").textContent = "";
  }

  toggle(name) {
    const kept = ALONE.includes(name) ? [] : this.categories.filter((one) => !ALONE.includes(one));
    const chosen = this.categories.includes(name);
    this.categories = chosen ? kept.filter((one) => one !== name) : [...kept, name];
  }

  keyDown(event) {
    const { target, key } = event;
    if (target === this.part("note") && key === "Escape") return this.root.focus();
    const typing = target.closest("input, textarea, select, [contenteditable], [role=dialog]");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (key === "Enter" && target.matches("button:focus-visible, a:focus-visible")) return;
    if (key !== "Enter" && !/^\w$/.test(key)) return;
    event.preventDefault();
    this.busy ? this.waiting.push(key) : this.press(key);
  }

  press(pressed) {
    const [key, note] = [pressed.toLowerCase(), this.part("note")];
    if (document.activeElement === note) return (note.value += pressed === "Enter" ? "\n" : pressed);
    if (this.rating && /^\d$/.test(key)) {
      if (key <= "5") this.fluency = Number(key);
      this.rating = false;
      return this.draw();
    }
    if (key === "n") return note.focus();
    const action = { enter: "save", s: "skip", z: "undo" }[key];
    action ? this.send(action) : this.keys[key]?.click();
  }

  send(action) {
    const { data, categories, verdict, fluency } = this;
    if (this.busy || (!data.item && action !== "undo")) return;
    if (action === "save" && !categories.length) {
      this.part("hint").textContent = "Choose a category first, or 0 for none.";
      return;
    }
    this.busy = true;
    this.part("hint").textContent = "Saving…";
    const answers = { categories, verdict, fluency, note: this.part("note").value };
    this.trigger("decision", { action, turn: data.turn, item: data.item, answers });
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".cl-desk");
  root.desk ??= new Desk(root);
  root.desk.show(data, setTriggerValue);
}
