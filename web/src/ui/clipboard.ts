/** Says whether it was copied. Over plain HTTP a page has no `navigator.clipboard`, and can copy only a selection. */
export async function copyText(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const button = document.activeElement as HTMLElement | null;
    const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
    field.style.cssText = "position: fixed; top: 0; left: 0; opacity: 0";
    // Outside an open dialog nothing can be selected.
    (button?.closest("dialog") ?? document.body).append(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    button?.focus();
    return isCopied;
  }
}
