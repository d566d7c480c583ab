export { fromPubSub, type FromPubSubOptions, type PubSubMessage } from "./from-pubsub.ts";
export { toPubSub, type ToPubSubOptions } from "./to-pubsub.ts";
