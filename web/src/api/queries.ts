import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  queryOptions,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { usePlace } from "../shell/place";
import {
  type Arguments,
  type Edit,
  type Editing,
  edit,
  HubError,
  isSignedOut,
  type Reading,
  read,
  whoami,
} from "./client";

export const identity = queryOptions({ queryKey: ["whoami"], queryFn: () => whoami(), retryOnMount: false });

/** A token can end, or a hub be closed, while the page is open. */
function noticeSignOut(error: Error) {
  if (isSignedOut(error)) void cache.invalidateQueries(identity, { cancelRefetch: false });
}

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, query) => query.queryKey[0] !== "whoami" && noticeSignOut(error) }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // A hub on this machine answers even when the browser believes that it is offline.
    queries: {
      networkMode: "always",
      staleTime: 15_000,
      retry: (failures, error) => failures < 1 && error instanceof HubError && error.isPassing,
    },
    mutations: { networkMode: "always" },
  },
});

type Given<Name extends Reading> = [Arguments<Name>] extends [never] ? object : Arguments<Name>;

export function question<Name extends Reading>(name: Name, given: Given<Name> | null) {
  return queryOptions({
    queryKey: [name, given],
    queryFn: ({ signal }) => read(name, given ?? {}, signal),
    enabled: given !== null,
  });
}

/** Null asks nothing. With `keep`, the last answer stays until the next one comes. */
export function useRead<Name extends Reading>(
  name: Name,
  given: Given<Name> | null,
  { keep = false, refetchInterval }: { keep?: boolean; refetchInterval?: number } = {},
) {
  return useQuery({ ...question(name, given), placeholderData: keep ? keepPreviousData : undefined, refetchInterval });
}

/** It is pending until all that is on the screen has been read again. */
export function useEdit<Name extends Editing>(name: Name) {
  return useMutation({
    mutationFn: (given: Edit<Name>) => edit(name, given),
    onSuccess: () => cache.invalidateQueries(),
  });
}

export function useIdentity() {
  return useQuery({ ...identity, enabled: false }).data;
}

/** An edit changes the present, so a view of an asset's past offers none. */
export function useMayEdit(): boolean {
  const role = useIdentity()?.role;
  const { asset, at } = usePlace();
  return (role === "editor" || role === "admin") && !(asset && at);
}
