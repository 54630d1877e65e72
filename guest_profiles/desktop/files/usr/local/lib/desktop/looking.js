// What a person sees in a page: its words, its links, the fields of a login, and what invites a click.
(() => {
  const INVITING =
    /download|open|view|continue|next|verif|robot|human|captcha|sign.?in|log.?in|submit|confirm|accept|allow|update|install|fix|copy|play|start|access|proceed|click|\bok\b|weiter|öffnen|anmelden|ouvrir|télécharger|continuar|descargar|abrir/i;
  const PRESSABLE =
    "button, input[type=submit], input[type=button], input[type=image], input[type=checkbox], [role=button], " +
    "[role=checkbox], [onclick], [onmousedown], [ondblclick], a[download], a[href^='javascript:' i], a[href='#']";
  const FOR_WINDOWS = "script[language*=vb i], script[type*=vb i], script[language*=encode i], object[classid]";
  const A_NAME = /mail|user|login|account|ident/i;
  const MOST_PRESSES = 3;
  const MOST_LOOKED_AT = 3000;

  const within = (root) =>
    [...root.querySelectorAll("*")].flatMap((one) => [one, ...(one.shadowRoot ? within(one.shadowRoot) : [])]);
  const all = within(document);
  const isShown = (one) => one.checkVisibility({ visibilityProperty: true }) && one.getBoundingClientRect().width > 1;
  const shown = (selector) => all.filter((one) => one.matches(selector) && !one.disabled && isShown(one));
  const label = (one) =>
    String(one.labels?.[0]?.innerText || one.innerText || one.ariaLabel || one.alt || one.value || one.id || one.localName)
      .trim()
      .slice(0, 100);
  const isALink = (one) => one.matches("a[href], area[href]") && !one.matches(PRESSABLE);
  const looksPressable = (one) =>
    getComputedStyle(one).cursor === "pointer" &&
    !(one.parentElement && getComputedStyle(one.parentElement).cursor === "pointer") &&
    !one.closest("a[href], summary, label");

  const inputs = shown("input").filter((one) => /^(text|email|password|tel)$/.test(one.type) && !one.readOnly);
  const isMasked = (one) => one.type === "password" || getComputedStyle(one).webkitTextSecurity !== "none";
  const isLogin = inputs.some((one) => isMasked(one) || one.type === "email" || A_NAME.test(one.name + one.id));
  const fields = isLogin ? inputs.filter((one) => !one.value) : [];

  // The links of a file without scripts are known from reading it, and lead to nothing that is here.
  const followsLinks = location.protocol !== "file:" || document.querySelector("script");
  const invitingLinks = followsLinks ? shown("a[href]").filter((one) => isALink(one) && INVITING.test(label(one))) : [];
  const styled = all.slice(0, MOST_LOOKED_AT).filter((one) => looksPressable(one) && isShown(one));
  const rank = (one) => 2 * isALink(one) + !(INVITING.test(label(one)) || one.type === "submit");
  // One whose words change at each press is not a new one each time.
  const presses = (document[Symbol.for("presses")] ??= new WeakMap());
  const buttons = [...new Set([...shown(PRESSABLE), ...styled, ...invitingLinks])]
    .filter((one) => !(presses.get(one) >= MOST_PRESSES))
    .sort((a, b) => rank(a) - rank(b));

  const address = (one) => URL.parse(one.href.baseVal ?? one.href, document.baseURI)?.href ?? "";
  const refresh = document.querySelector("meta[http-equiv=refresh i]")?.content.match(/[;,]\s*(?:url\s*=)?\s*['"]?([^'"]+)/i);
  return {
    fields,
    toPress: (index) => (presses.set(buttons[index], (presses.get(buttons[index]) ?? 0) + 1), buttons[index]),
    seen: {
      needsWindows: all.some((one) => one.matches(FOR_WINDOWS)),
      title: document.title,
      text: document.body?.innerText ?? document.documentElement?.textContent ?? "",
      links: all.filter((one) => one.matches("a[*|href], area[href]")).map((one) => [address(one), label(one)]),
      code: shown("pre, code, kbd, textarea, input[readonly]").map((one) => one.value ?? one.innerText),
      fields: fields.map((one) => [one.name || one.id || one.type, isMasked(one)]),
      buttons: buttons.map(label),
      refresh: refresh ? URL.parse(refresh[1], document.baseURI)?.href : null,
    },
  };
})()
