// A track's picture: the crop itself if the user has opened its folder, or else the page's copy.

const pathParts = path => path.normalize().split(/[\\/]/).filter(part => !/^\.{0,2}$/.test(part)).reverse();
let openedFiles = new Map();

function openFolder(files) {
  const listed = [...files].map(file => ({ file, parts: pathParts(file.webkitRelativePath) }));
  openedFiles = groupBy(listed, each => each.parts[0]);
}

/** Returns the one opened file whose path ends as the track's does. */
function originalFile(track) {
  const wanted = pathParts(tracks.path[track]);
  const found = (openedFiles.get(wanted[0]) ?? []).filter(({ parts }) =>
    parts.every((part, depth) => depth >= wanted.length || part === wanted[depth]));
  return found.length === 1 ? found[0] : null;
}

function picture(track) {
  const copy = get(`pictures${Math.floor(track / site.block)}`).textContent.split(" ")[track % site.block];
  const original = originalFile(track);
  const src = original ? (original.address ??= URL.createObjectURL(original.file)) : copy && `data:image/jpeg;base64,${copy}`;
  if (!src) return element("span", { class: "picture" }, "no picture");
  return element("img", { class: "picture", src, alt: describe(track), title: tracks.path[track] });
}
