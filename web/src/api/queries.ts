import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  queryOptions,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import {
  type Arguments,
  type Edit,
  type Editing,
  edit,
  HubError,
  isConflict,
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

/** After an edit, or after a conflict with someone else's. What is off the screen is forgotten, as it may be gone. */
export async function refresh(error: Error | null) {
  if (error && !isConflict(error)) return;
  await new Promise((resume) => setTimeout(resume)); // a view that the edit has closed goes first
  cache.removeQueries({ type: "inactive" });
  await cache.invalidateQueries();
}

/** It is pending until all that is on the screen has been read again. */
export function useEdit<Name extends Editing>(name: Name) {
  return useMutation({
    mutationFn: (given: Edit<Name>) => edit(name, given),
    onSettled: (_, error) => refresh(error),
  });
}

export function useIdentity() {
  return useQuery({ ...identity, enabled: false }).data;
}

export function useMayEdit(): boolean {
  const role = useIdentity()?.role;
  return role === "editor" || role === "admin";
}
