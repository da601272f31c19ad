type Props = {
  label: string;
  /** What choosing nothing is called. */
  none?: string;
  value: string | undefined;
  options: string[];
  spell?: (option: string) => string;
  onChange: (value: string | undefined) => void;
};

export function Choice({ label, none, value, options, spell = (option) => option, onChange }: Props) {
  return (
    <select
      aria-label={label}
      className={value ? "active" : undefined}
      value={value ?? ""}
      onChange={(event) => onChange(event.target.value || undefined)}
    >
      <option value="">{none ?? `Any ${label.toLowerCase()}`}</option>
      {[...new Set([...options, ...(value ? [value] : [])])].map((option) => (
        <option key={option} value={option}>
          {spell(option)}
        </option>
      ))}
    </select>
  );
}
