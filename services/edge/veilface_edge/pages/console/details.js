// Correcting what is written of a person.

import { path } from "../api.js";
import { ask } from "../dialogs.js";
import { quiet } from "../dom.js";
import { attributesEditor, textEditor } from "./editors.js";
import { nameOf } from "./names.js";
import { changes, isEmpty } from "./parts.js";

export async function correctDetails(api, { id }, reload) {
  const person = await api.get(path`people/${id}`);
  const name = textEditor("Name", person.name, { maxlength: 256, dir: "auto", autocapitalize: "words" });
  const externalId = textEditor("External id", person.external_id, { maxlength: 256 });
  const attributes = attributesEditor(person.attributes);
  const read = () => ({ name: name.read(), external_id: externalId.read(), attributes: attributes.read() });
  const before = read();
  const fields = [name.node, externalId.node, quiet("Doors' rules go by attributes."), attributes.node];
  ask(`Details of ${nameOf(person)}`, fields, "Save", async () => {
    const request = changes(before, read());
    if (!isEmpty(request)) await api.send("PATCH", path`people/${id}`, request).finally(reload);
  });
}
