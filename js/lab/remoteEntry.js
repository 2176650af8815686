// JupyterLab loads this as a classic script and expects a module federation container: `init` hands
// over the application's own packages, and `get` returns the plugin. That is all a bundler would add.
(() => {
  /** @typedef {Record<string, Record<string, { get(): Promise<() => any>, loaded?: unknown }>>} Shared */
  const here = /** @type {HTMLScriptElement} */ (document.currentScript).src;
  const page = /** @type {{ _JUPYTERLAB?: Record<string, object> }} */ (window);
  /** @type {Shared} */
  let shared = {};

  /** @param {string} name */
  async function load(name) {
    const versions = Object.values(shared[`@jupyterlab/${name}`]);
    const factory = await (versions.find((version) => version.loaded) ?? versions[0]).get();
    return factory();
  }

  page._JUPYTERLAB ??= {};
  page._JUPYTERLAB.nbgraph = {
    /** @param {Shared} scope */
    init(scope) {
      shared = scope;
    },
    async get() {
      const [{ createPlugin }, apputils, cells, notebook, ui] = await Promise.all([
        import(new URL("plugin.js", here).href),
        ...["apputils", "cells", "notebook", "ui-components"].map(load),
      ]);
      return () => ({ __esModule: true, default: createPlugin({ apputils, cells, notebook, ui }) });
    },
  };
})();
