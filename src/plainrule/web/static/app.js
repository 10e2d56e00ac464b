// Comfort only: every page works without this.

for (const zone of document.querySelectorAll(".drop")) {
  const input = zone.querySelector("input");
  const words = zone.appendChild(document.createElement("span"));
  const tell = () => {
    const most = input.form.dataset.mostMegabytes;
    const files = [...input.files];
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    input.setCustomValidity(bytes > most * 1e6 ? `The most that can be sent at once is ${most} MB.` : "");
    words.textContent = files.map((file) => file.name).join(", ") || `or drop ${input.multiple ? "them" : "it"} here`;
  };
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", ({ dataTransfer: { files } }) => {
    zone.classList.remove("over");
    if (input.multiple || files.length === 1) input.files = files;
    tell();
  });
  input.addEventListener("change", tell);
  tell();
}

// A file dropped beside a zone would replace the page, and all that was typed on it.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

// The app keeps what is typed towards a new report, for Back and for the form's other tabs.
const tabs = document.querySelector(".tabs[data-draft]");
if (tabs) {
  const form = tabs.nextElementSibling;
  let kept = Promise.resolve();
  const keep = () => {
    const body = new URLSearchParams([...new FormData(form)].filter(([, value]) => typeof value === "string"));
    kept = kept.then(() => fetch(tabs.dataset.draft, { method: "POST", body, keepalive: true })).catch(() => {});
  };
  form.addEventListener("input", keep);
  tabs.addEventListener("click", (event) => {
    if (!event.target.href || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    kept.then(() => location.assign(event.target.href));
  });
}
