// Package link copies topics from another Kafka or Ikada cluster, the source, with every offset kept.
//
// The metadata holds each link, and the state of each mirror partition. On every broker, a runner does that
// broker's share of one link's work:
//
//   - It copies the partitions that the broker leads. The locator asks the source who leads each of them there, and
//     one fetcher for each source broker fetches them as a consumer would and appends the batches.
//   - It copies the offsets of the groups that the broker coordinates.
//   - On the controller, it copies new topics and partitions, settings, ACLs and quotas.
//
// Nothing is stored about the source's leader epochs. Instead, after any interruption, a fetcher asks again for the
// last batch that it has, and goes on only if the source's is still the same. That finds a truncation, a topic that
// was created again and a cluster that was restored from a backup, with any version of Kafka.
//
// A request about a link may reach any broker, which asks the others for their shares over the cluster port.
package link
