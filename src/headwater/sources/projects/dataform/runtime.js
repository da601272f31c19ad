// Dataform's JavaScript API, as far as lineage needs it. It runs in a sandbox with no files and no network.
// `compile` gives the graph that `dataform compile --json` prints.

function compile(input) {
  const { files, config, includes, definitions, listed } = JSON.parse(input);
  const actions = [];
  const errors = [];
  const unset = new Set();
  let currentFile = "";

  const attempt = (note, work, otherwise) => {
    try {
      return work();
    } catch (error) {
      note(String(error?.message ?? error));
      return otherwise;
    }
  };
  const noteFor = (fileName) => (message) => errors.push({ fileName, message });

  // Modules

  const modules = new Map();
  const isDefinition = new Set(definitions);

  function normalised(path) {
    const parts = [];
    for (const part of path.split("/")) {
      if (part === "..") parts.pop();
      else if (part && part !== ".") parts.push(part);
    }
    return parts.join("/");
  }

  function load(from, request) {
    if (request === "@dataform/core") return { session: globalThis.dataform };
    const starts = request.startsWith(".") ? [`${from}/../${request}`] : [request, `node_modules/${request}`];
    const paths = starts.flatMap((start) => {
      const main = JSON.parse(files[`${normalised(start)}/package.json`] ?? "{}").main ?? "index";
      return ["", ".js", ".json", `/${main}`, `/${main}.js`].map((end) => normalised(start + end));
    });
    const path = paths.find((each) => Object.hasOwn(files, each));
    if (!path) throw new Error(`The module ${request} is not in the project. Install its packages`);
    if (path.endsWith(".json")) return JSON.parse(files[path]);
    if (!modules.has(path)) {
      const [module, outer] = [{ exports: {} }, currentFile];
      modules.set(path, module);
      currentFile = isDefinition.has(path) ? path : outer;
      new Function("module", "exports", "require", files[path])(module, module.exports, (each) => load(path, each));
      currentFile = outer;
    }
    return modules.get(path).exports;
  }

  // Actions

  function add(type, name, given, query) {
    const action = { type, name, fileName: currentFile, preOps: [], postOps: [] };
    const set = (key, value = true) => {
      if (key === "config") Object.entries(value).forEach(([each, its]) => its === undefined || set(each, its));
      else if (key === "preOps" || key === "preOperations") action.preOps.push(value);
      else if (key === "postOps" || key === "postOperations") action.postOps.push(value);
      else action[{ dataset: "schema", project: "database", queries: "query" }[key] ?? key] = value;
    };
    set(typeof given === "object" && !Array.isArray(given) ? "config" : "query", given ?? "");
    if (query) set("query", query);
    actions.push(action);
    const builder = new Proxy({}, { get: (_, key) => (value) => (set(key, value), builder) });
    return builder;
  }

  const api = {
    publish: (name, given) => add("view", name, given),
    operate: (name, given) => add("operations", name, given),
    assert: (name, given) => add("assertion", name, given),
    declare: (given) => add("declaration", given.name, given),
    notebook: (given) => add("notebook", given.name, given),
    test: (name) => add("test", name),
    getContents: () => "",
    sqlx: (given, query, before, after) => add(given.type, given.name, given, query).preOps(before).postOps(after),
  };
  // Dataform gives a variable that has no value as `undefined`, which must not become part of a name.
  const vars = new Proxy(config.vars, {
    get: (known, name) => (name in known || typeof name !== "string" || unset.add(name), known[name]),
  });
  const marked = (text) => (unset.size ? String(text).replaceAll("undefined", `\${${[...unset].at(-1)}}`) : text);
  const silent = new Proxy({}, { get: () => () => {} });
  Object.assign(globalThis, api, { global: globalThis, console: silent });
  globalThis.dataform = { ...api, projectConfig: { ...config, vars } };

  function targetOf(action, isFinal) {
    const usual = action.type === "assertion" ? (config.assertionSchema ?? config.defaultSchema) : config.defaultSchema;
    const affixed = (...parts) => (isFinal && action.type !== "declaration" ? parts.filter(Boolean).join("_") : null);
    const database = action.database ?? config.defaultDatabase;
    const schema = action.schema ?? usual;
    return {
      database: database && marked(affixed(database, config.databaseSuffix) ?? database),
      schema: schema && marked(affixed(schema, config.schemaSuffix) ?? schema),
      name: marked(affixed(config.tablePrefix, action.name) ?? action.name),
    };
  }

  function quoted({ database, schema, name }) {
    const parts = [schema && database, schema, name].filter(Boolean);
    return config.warehouse === "bigquery" ? `\`${parts.join(".")}\`` : parts.join(".");
  }

  let byName;

  function resolved(...given) {
    const [first] = (given = given.flat());
    const [name, schema, database] =
      typeof first === "object"
        ? [first.name, first.schema ?? first.dataset, first.database ?? first.project]
        : given.reverse();
    const found = (byName.get(name) ?? []).filter((action) => {
      const target = targetOf(action, false);
      return (!schema || target.schema === marked(schema)) && (!database || target.database === marked(database));
    });
    const targets = found.map((action) => targetOf(action, true));
    if (new Set(targets.map(quoted)).size > 1) throw new Error(`More than one action is called ${name}`);
    if (targets.length) return targets[0];
    if (!schema) throw new Error(`No action is called ${name}. Declare it`);
    return targetOf({ type: "declaration", database, schema, name });
  }

  function compiled(action) {
    const note = (message) => errors.push({ fileName: action.fileName, actionTarget: target, message });
    const target = targetOf(action, true);
    const dependencyTargets = [];

    function render(parts, isIncremental) {
      const resolve = (...given) => quoted(dependencyTargets[dependencyTargets.push(resolved(...given)) - 1]);
      const ctx = {
        ref: resolve,
        resolve,
        self: () => quoted(target),
        name: () => target.name,
        schema: () => target.schema,
        database: () => target.database,
        incremental: () => isIncremental,
        when: (condition, yes, no = "") => (condition ? yes : no),
        fill: (work) => attempt(note, () => `${work()}`, "NULL"),
      };
      const texts = parts.flatMap((part) => (typeof part === "function" ? attempt(note, () => part(ctx), []) : part));
      return texts.filter(Boolean).map((text) => marked(String(text)));
    }

    const queries = render([action.query ?? ""], false);
    const result = {
      target,
      dependencyTargets,
      fileName: action.fileName,
      type: action.type,
      disabled: Boolean(action.disabled),
      hasOutput: Boolean(action.hasOutput),
      tags: [action.tags ?? []].flat(),
      actionDescriptor: {
        description: action.description,
        columns: columnsOf(action.columns ?? {}, []),
        bigqueryLabels: action.bigquery?.labels ?? action.labels,
      },
      queries,
      query: queries[0],
      preOps: render(action.preOps, false),
      postOps: render(action.postOps, false),
    };
    if (action.type !== "incremental") return result;
    return {
      ...result,
      incrementalQuery: render([action.query ?? ""], true)[0],
      incrementalPreOps: render(action.preOps, true),
      incrementalPostOps: render(action.postOps, true),
    };
  }

  function columnsOf(columns, path) {
    if (Array.isArray(columns)) return columns;
    return Object.entries(columns).flatMap(([name, given]) => {
      const { description, tags = [], columns = {} } = typeof given === "string" ? { description: given } : (given ?? {});
      return [{ path: [...path, name], description, tags: [tags].flat() }, ...columnsOf(columns, [...path, name])];
    });
  }

  // The assertions that a table's config asks for, under the names that Dataform gives them.
  function assertionsOf(action) {
    const { uniqueKey, uniqueKeys = [], nonNull = [], rowConditions = [] } = action.assertions ?? {};
    const table = quoted(targetOf(action, true));
    const keys = [...(uniqueKey ? [uniqueKey] : []), ...uniqueKeys].map((key) => [key.uniqueKey ?? key].flat());
    const conditions = [...rowConditions, ...[nonNull].flat().map((column) => `${column} IS NOT NULL`)];
    const queries = keys.map((key, at) => [`uniqueKey_${at}`, `FROM ${table} GROUP BY ${key} HAVING COUNT(*) > 1`]);
    if (conditions.length) queries.push(["rowConditions", `FROM ${table} WHERE NOT (${conditions.join(") OR NOT (")})`]);
    const { fileName, disabled } = action;
    const prefix = [config.builtinAssertionNamePrefix, targetOf(action, false).schema, action.name].filter(Boolean);
    return queries.map(([end, rest]) => ({
      ...{ type: "assertion", name: [...prefix, "assertions", end].join("_"), query: `SELECT 1 ${rest}` },
      ...{ fileName, disabled, preOps: [], postOps: [] },
    }));
  }

  // The project

  const loaded = includes.map((path) => [path.slice(9, -3), attempt(noteFor(path), () => load("", path), {})]);
  Object.assign(globalThis, Object.fromEntries(loaded));
  for (const given of listed) {
    currentFile = given.fileName;
    add(given.type, given.name, given);
  }
  for (const path of definitions) attempt(noteFor(path), () => load("", path));
  for (const action of [...actions]) attempt(noteFor(action.fileName), () => actions.push(...assertionsOf(action)));

  const real = actions.filter((action) => action.type !== "test");
  byName = Map.groupBy(real, (action) => action.name);
  const graph = { tables: [], operations: [], assertions: [], declarations: [], notebooks: [] };
  const lists = { operations: "operations", assertion: "assertions", declaration: "declarations", notebook: "notebooks" };
  for (const action of real) {
    attempt(noteFor(action.fileName), () => graph[lists[action.type] ?? "tables"].push(compiled(action)));
  }
  return JSON.stringify({ ...graph, projectConfig: config, graphErrors: { compilationErrors: errors } });
}
