// The form of a head scan, and the viewer of its outlines.

const folder = document.querySelector("#folder");
if (folder) folder.webkitdirectory = true;

const outlines = document.querySelector("#outlines");
const planes = Object.fromEntries(
  [...document.querySelectorAll(".plane")].map((plane) => [
    plane.dataset.view,
    { image: plane.querySelector("img"), slider: plane.querySelector("input") },
  ]),
);
// The planes that cut a picture from side to side, and from top to bottom. Both count down.
const crossing = { axial: ["sagittal", "coronal"], coronal: ["sagittal", "axial"], sagittal: ["coronal", "axial"] };

function show() {
  for (const { image, slider } of Object.values(planes)) {
    const address = new URL(image.src);
    address.search = new URLSearchParams({ slice: slider.value, outlines: Number(outlines.checked) });
    // One picture at a time, so that a held key cannot queue up hundreds.
    if (image.complete && image.src !== address.href) image.src = address;
  }
}

for (const [view, { image, slider }] of Object.entries(planes)) {
  slider.addEventListener("input", show);
  image.addEventListener("load", show);
  image.addEventListener("wheel", (event) => {
    event.preventDefault();
    slider.valueAsNumber -= Math.sign(event.deltaY);
    show();
  });
  image.addEventListener("click", ({ offsetX, offsetY }) => {
    const scale = Math.min(image.width / image.naturalWidth, image.height / image.naturalHeight);
    const fromCentre = [
      (offsetX - image.width / 2) / (scale * image.naturalWidth),
      (offsetY - image.height / 2) / (scale * image.naturalHeight),
    ];
    crossing[view].forEach((other, at) => (planes[other].slider.value = planes[other].slider.max * (0.5 - fromCentre[at])));
    slider.focus();
    show();
  });
}

outlines?.addEventListener("change", show);
addEventListener("keydown", ({ key, target, ctrlKey, altKey, metaKey }) => {
  if (!outlines || ctrlKey || altKey || metaKey || target.closest("form")) return;
  if (key.toLowerCase() === "o") outlines.click();
  Object.values(planes)[key - 1]?.slider.focus();
});
