"use strict";
const ROWS_AT_ONCE = 100;

// Text only ever enters the page as text nodes, never as markup.
function add(parent, tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return parent.appendChild(element);
}

function buildFilteredTable(box) {
  const { names, labels, hidden, rows } = JSON.parse(box.querySelector("script").textContent);
  const menuBar = add(box, "div", { className: "menus" });
  const switchBar = add(box, "div", { className: "switches", hidden: !hidden.length });
  const count = add(box, "p", { className: "quiet", role: "status" });
  const table = add(add(box, "div", { className: "wide" }), "table");
  const more = add(box, "button", { className: "more" }, "Show more rows");
  let limit = ROWS_AT_ONCE, sortColumn = null, direction = 1;

  const menus = names.slice(0, labels).map((name, column) => {
    const menu = add(add(menuBar, "label", {}, name), "select", { name, onchange: () => draw() });
    const choices = [...new Set(rows.map(row => row[column]))];
    for (const choice of ["All", ...choices]) add(menu, "option", {}, choice);
    return row => menu.selectedIndex === 0 || row[column] === choices[menu.selectedIndex - 1];
  });
  const switches = names.map((name, column) => {
    if (column < labels) return { checked: true };
    const label = add(switchBar, "label");
    const checked = !hidden.includes(name);
    const input = add(label, "input", { type: "checkbox", checked, onchange: () => draw(limit) });
    label.append(name);
    return input;
  });
  more.onclick = () => draw(limit * 5);

  function sortBy(column) {
    direction = column === sortColumn ? -direction : 1;
    sortColumn = column;
    draw();
  }

  function compare(...pair) {
    const texts = pair.map(row => row[sortColumn]);
    const [a, b] = texts.map(text => parseFloat(text.replace("−", "-").replace(/[,<]/g, "")));
    if (isNaN(a) && isNaN(b)) return direction * texts[0].localeCompare(texts[1]);
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : direction * (a - b);
  }

  function draw(newLimit = ROWS_AT_ONCE) {
    limit = newLimit;
    const kept = rows.filter(row => menus.every(keeps => keeps(row)));
    if (sortColumn !== null) kept.sort(compare);
    const columns = [...names.keys()].filter(column => switches[column].checked);
    const look = column => ({ className: column < labels ? "" : "number" });
    table.replaceChildren();
    const head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
    for (const column of columns) {
      const cell = add(head, "th", look(column));
      if (column === sortColumn) cell.ariaSort = direction > 0 ? "ascending" : "descending";
      add(cell, "button", { onclick: () => sortBy(column) }, names[column]);
    }
    for (const row of kept.slice(0, limit)) {
      const line = add(body, "tr");
      for (const column of columns) add(line, "td", look(column), row[column]);
    }
    const spell = number => number.toLocaleString("en");
    more.hidden = kept.length <= limit;
    count.textContent = `${spell(kept.length)} of ${spell(rows.length)} rows`
      + (more.hidden ? "" : `; the first ${spell(limit)} are shown`);
  }
  draw();
}

for (const heading of document.querySelectorAll("h2[id]")) {
  add(document.querySelector("nav"), "a", { href: `#${heading.id}` }, heading.textContent);
}
document.querySelectorAll(".filtered").forEach(buildFilteredTable);
