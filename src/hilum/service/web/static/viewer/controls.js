// The bar above a film: its tools, the switches of its layers, and the view.

import { el } from "../app/dom.js";
import { commandButton } from "../app/keys.js";
import { capital } from "../app/words.js";
import { listen, panTool, windowTool } from "./gestures.js";

const hidden = new Set(["heat"]); // from film to film

export function isShown(layer) {
  return !hidden.has(layer);
}

export class Controls {
  #switches = new Map();

  /**
   * `tools` are `{key, label, does, tool, layer?}`, of which `firstTool` is the key of the first to be used;
   * taking or using one shows its layer. `layers` are `{key, name, label?, draw}`, from the lowest up.
   */
  constructor(stage, { tools = [], layers = [], firstTool }) {
    const all = [
      ...tools,
      { key: "V", label: "Pan", does: "Drag to move the film", tool: panTool(stage) },
      { key: "W", label: "Window", does: "Drag to set window and level", tool: windowTool(stage) },
    ];
    this.stage = stage;
    this.tool = (all.find(({ key }) => key === firstTool) ?? all[0]).tool;
    this.groups = [
      all.map((each) => this.#toolCommand(each)),
      layers.map((each) => this.#layerCommand(each)),
      this.#viewCommands(),
    ];
    stage.layers.push(
      ...layers.map(
        ({ name, draw }) =>
          (context) =>
            isShown(name) && draw(context, stage),
      ),
    );
    stage.layers.push((context) => this.tool.draw?.(context));
    const start = (point) => {
      this.groups[0].find(({ on }) => on()).run();
      return this.tool.start(point);
    };
    this.release = listen(stage, () => ({ ...this.tool, start }));
    this.element = el(
      ".controls",
      { role: "toolbar" },
      this.groups.map((group) => group.length > 0 && this.#buttons(group)),
    );
  }

  get commands() {
    return this.groups.flat();
  }

  #command({ act, ...command }) {
    const run = (key) => {
      act(key);
      this.#switches.forEach((on, button) => button.setAttribute("aria-pressed", on()));
      this.stage.redraw();
    };
    return { ...command, run };
  }

  #toolCommand({ key, label, does, tool, layer }) {
    const act = () => {
      this.tool = tool;
      hidden.delete(layer);
    };
    return this.#command({ keys: [key], label, does, act, on: () => this.tool === tool });
  }

  #layerCommand({ key, name, label: words = name }) {
    const label = [el("i.swatch", { "--tone": `var(--${name})` }), capital(words)];
    const act = () => hidden.delete(name) || hidden.add(name);
    return this.#command({
      keys: [key],
      label,
      does: `Show or hide the ${words}`,
      act,
      on: () => isShown(name),
    });
  }

  #viewCommands() {
    const {
      stage,
      stage: { picture },
    } = this;
    const step = (key, up) => (key === up ? 1 : -1);
    return [
      { keys: ["+", "=", "-"], does: "Zoom in, out", act: (key) => stage.zoomBy(1.25 ** -step(key, "-")) },
      {
        keys: [",", "."],
        does: "Darker, brighter",
        act: (key) => picture.adjust(picture.level + step(key, ",") / 25, picture.window),
      },
      {
        keys: ["<", ">"],
        does: "Less, more contrast",
        act: (key) => picture.adjust(picture.level, picture.window * 1.15 ** step(key, "<")),
      },
      {
        keys: ["I"],
        label: "Invert",
        does: "Invert the greys",
        act: () => (picture.inverted = !picture.inverted),
        on: () => picture.inverted,
      },
      { keys: ["T"], label: "Turn", does: "Turn clockwise", act: () => stage.turns-- },
      { keys: ["F"], label: "Fit", does: "Fit the film and reset the window", act: () => stage.reset() },
    ].map((command) => this.#command(command));
  }

  #buttons(commands) {
    const buttonFor = (command) => {
      const button = commandButton(command);
      if (command.on) this.#switches.set(button, command.on);
      return button;
    };
    return el(".group", commands.filter(({ label }) => label).map(buttonFor));
  }
}
