// Changes only what differs, so that scrolling, a selection and the focus stay.
function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data && !getSelection().containsNode(old, true)) old.data = fresh.data;
    return;
  }
  for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? old.querySelector(`:scope > #${CSS.escape(child.id)}`) : next;
    if (!twin || twin.nodeName !== child.nodeName || twin.id !== child.id) {
      old.insertBefore(child, next);
      continue;
    }
    if (next && twin !== next && twin.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_PRECEDING) {
      while (next !== twin) next = drop(next);
    }
    update(twin, child);
    if (twin === next) next = twin.nextSibling;
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh() {
  const main = document.querySelector("main");
  try {
    const response = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    update(main, fresh.querySelector("main"));
    document.title = fresh.title;
  } finally {
    if (main.hasAttribute("data-live")) setTimeout(refresh, 1000);
  }
}

setTimeout(refresh, 1000);
