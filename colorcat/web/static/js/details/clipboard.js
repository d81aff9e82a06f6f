import { byId, element } from "../dom.js";
import { toast } from "../notices.js";

export async function copy(text, label = text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Plain HTTP from another machine has only the older way.
    const field = byId("details").appendChild(element("textarea", {}, text));
    field.select();
    document.execCommand("copy");
    field.remove();
  }
  toast(`Copied ${label}`);
}
