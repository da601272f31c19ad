import { Component, type ReactNode } from "react";
import { Failure } from "../ui/states";

type Props = { address: string; children: ReactNode };
type State = { address?: string; error?: Error };

/** A view that breaks leaves the rest of the page working, and is tried afresh at the next address. */
export class Boundary extends Component<Props, State> {
  state: State = {};

  static getDerivedStateFromError(error: Error): State {
    return { error };
  }

  static getDerivedStateFromProps({ address }: Props, state: State): State {
    return address === state.address ? state : { address, error: undefined };
  }

  render() {
    return this.state.error ? (
      <Failure error={this.state.error} retry={() => location.reload()} isPage />
    ) : (
      this.props.children
    );
  }
}
