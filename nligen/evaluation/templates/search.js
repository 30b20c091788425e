// Each search box hides the rows of its table that lack one of the typed words.
for (const section of document.querySelectorAll(".searchable")) {
  const box = section.querySelector("input");
  const rows = [...section.querySelectorAll("tbody tr")];
  const update = () => {
    const wanted = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !wanted.every((word) => text.includes(word));
    }
    section.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
  };
  box.addEventListener("input", update);
  update();
}
