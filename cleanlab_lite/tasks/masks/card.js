// A card's image has two halves: the mask over its image, and what the model sees.
Object.assign(task, {
  givenLabel: () => null,
  takesLabel: () => false,
  labelFact: () => null,
  examples: () => [],

  legend({ blind, label, suggested_label: suggested, colours = [] }) {
    const chip = ([name, colour]) => {
      const swatch = element("i");
      swatch.style.background = colour;
      return element(!blind && [label, suggested].includes(name) ? "b" : "span", {}, swatch, className(name));
    };
    const titles = element("div", { className: "halves" }, faint("the mask"), faint(blind ? "the image" : "what the model sees"));
    return element("div", { className: "legend" }, titles, ...colours.map(chip));
  },
});
