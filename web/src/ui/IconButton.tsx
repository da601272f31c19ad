import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

export function IconButton({
  icon: Icon,
  label,
  ...rest
}: { icon: LucideIcon; label: string } & ComponentProps<"button">) {
  return (
    <button type="button" className="icon-button" aria-label={label} title={label} {...rest}>
      <Icon aria-hidden />
    </button>
  );
}
