// The URL's query holds the whole state of the gallery.

// These describe the dialog over a view or the wall's camera, and no link carries them along.
const NO_DETAILS = { details: null, k: null, cutout: null, at: null };

export const param = (name) => new URLSearchParams(location.search).get(name);
export const params = (name) => new URLSearchParams(location.search).getAll(name);
export const currentView = () => param("view") ?? "browse";

/** Write values as a query, over those of `base`. A list repeats its name; an empty value removes it. */
export function query(values, base = "") {
  const search = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    search.delete(name);
    for (const item of [value].flat()) if (item != null && item !== "") search.append(name, item);
  }
  return search.size ? `?${search}` : "";
}

/** Return the part of a URL's query that names the view under any dialog. */
export const viewQuery = (url = location) => query(NO_DETAILS, url.search);
export const linkTo = (values) => `./${query(values)}`;
export const linkWith = (changes) => `./${query(changes, viewQuery())}`;

/** Keep values with the current history entry. */
export const remember = (values) => history.replaceState({ ...history.state, ...values }, "");

/** `returning` asks for the place at which the view was last left. */
export function go(href, { replace = false, returning = false } = {}) {
  const target = new URL(href, location.href);
  if (replace || target.href === location.href) {
    history.replaceState(history.state, "", target);
  } else {
    dispatchEvent(new Event("leave"));
    history.pushState({ returning, overView: viewQuery(target) === viewQuery() }, "", target);
  }
  dispatchEvent(new Event("route"));
}

/** Follow the gallery's own links without loading the page again. */
export function followLinks() {
  addEventListener("popstate", () => dispatchEvent(new Event("route")));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([download])");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href, { returning: link.rel === "up" });
  });
}
