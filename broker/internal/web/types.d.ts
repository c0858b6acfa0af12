// The types that the console's scripts share. `make lint-console` generates openapi.d.ts from the API's routes.
import type { components, paths } from './openapi';

type Method = 'get' | 'post' | 'put' | 'patch' | 'delete';
type Operation<P extends keyof paths, M extends Method> = NonNullable<paths[P][M]>;
type Defined<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;

declare global {
  /** A named type of the API, such as Schema<'Session'>. */
  type Schema<Name extends keyof components['schemas']> = components['schemas'][Name];

  /** The paths that have a route for a method. */
  type PathFor<M extends Method> = { [P in keyof paths]: [Operation<P, M>] extends [never] ? never : P }[keyof paths];

  /** A route's path parameters and query parameters together. */
  type ParamsOf<P extends keyof paths, M extends Method> =
    Operation<P, M> extends { parameters: { path?: infer InPath; query?: infer InQuery } } ? Defined<InPath> & Defined<InQuery> : never;

  type BodyOf<P extends keyof paths, M extends Method> =
    Operation<P, M> extends { requestBody?: { content: { 'application/json': infer Body } } } ? Body : undefined;

  type ReplyOf<P extends keyof paths, M extends Method> =
    Operation<P, M> extends { responses: infer All }
      ? All[keyof All & (200 | 201 | 202)] extends { content: { 'application/json': infer Body } } ? Body : undefined
      : never;

  /** The description of an element, which patch turns into one. */
  interface VirtualElement {
    tag: string;
    props: Props;
    children: (VirtualElement | string)[];
  }
  type Props = Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>;
  type Content = VirtualElement | string | number | false | null | undefined | Content[];

  /** What a script in static/pages exports. */
  interface Page<Data> {
    /** The page whose entry in the menu is marked. A page without one is shown without the menu and needs no login. */
    section?: string;
    title(query: URLSearchParams): string;
    /** Fetches what the page shows. previous is what it returned last time, if this is a refresh of the same address. */
    load(query: URLSearchParams, signal: AbortSignal, previous?: Data): Promise<Data>;
    /** What stands beside the title. */
    actions?(data: Data, query: URLSearchParams): Content;
    render(data: Data, query: URLSearchParams): Content;
    /** Returns the milliseconds until the next load, or 0 for none. Without it, they are five seconds. */
    refresh?(data: Data, query: URLSearchParams): number;
  }
}
