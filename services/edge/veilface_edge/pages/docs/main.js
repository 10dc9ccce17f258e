let opener;

// The focus goes into the dialog that takes a key, and back when that closes.
const keepingFocus = (show) => (definitions) => {
  if (definitions) opener = document.activeElement;
  setTimeout(() => (document.querySelector(".modal-ux :is(input, .auth)") ?? opener)?.focus());
  return show(definitions);
};

function accessible({ React }) {
  const given = (more) => (Part) => (props) => React.createElement(Part, { ...props, ...more });
  return {
    // It would be a link inside a button.
    components: { DeepLink: ({ text }) => React.createElement("span", {}, text) },
    // A button's name is what it says, and one that is disabled loses the focus.
    wrapComponents: { Button: given({ "aria-label": null }), execute: given({ disabled: false }) },
    statePlugins: { auth: { wrapActions: { showDefinitions: keepingFocus } } },
  };
}

// What no plugin reaches: controls without a name, and text that scrolls but takes no focus.
new MutationObserver(() => {
  const all = (selector) => document.querySelectorAll(selector);
  all(".close-modal").forEach((button) => (button.ariaLabel = "Close"));
  all(".copy-to-clipboard button").forEach((button) => (button.ariaLabel = "Copy"));
  all("pre.microlight").forEach((text) => (text.tabIndex = 0));
  for (const field of all(".opblock :is(input:not([type=checkbox]), select, textarea):not([aria-label])")) {
    const { paramName, propertyName } = field.closest("tr")?.dataset ?? {};
    field.ariaLabel = paramName ?? propertyName ?? "Request body";
  }
}).observe(document.body, { childList: true, subtree: true });

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  validatorUrl: null,
  plugins: [accessible],
});
