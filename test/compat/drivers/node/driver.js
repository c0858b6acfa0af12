// Drives KafkaJS for the Go tests, one job per connection. The drivers package describes the protocol.
import { createServer } from 'node:net';
import process from 'node:process';
import { createInterface } from 'node:readline';
import kafkajs from 'kafkajs';

const { CompressionTypes, Kafka, logLevel, Partitioners } = kafkajs;

/**
 * @typedef {{role: 'produce' | 'consume', brokers: string[], topic: string, codec: 'none' | 'gzip',
 *   group: string, fromTime: number, rack: string}} Job
 * @typedef {{key: string | null, value: string | null, headers: {key: string, value: string}[] | null}} Input
 * @typedef {{kafka: kafkajs.Kafka, job: Job, lines: AsyncIterableIterator<string>,
 *   emit: (event: object) => void}} Session
 */

const codecs = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP };

// The default of five retries does not outlast an election.
const retry = { retries: 1000, maxRetryTime: 1000 };

/** @param {Session} session */
async function produce({ kafka, job, lines }) {
  const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  try {
    for await (const line of lines) {
      const { key, value, headers } = /** @type {Input} */ (JSON.parse(line));
      /** @type {Record<string, string[]>} */
      const byName = {};
      for (const header of headers ?? []) {
        (byName[header.key] ??= []).push(header.value);
      }
      const messages = [{ key, value, headers: byName }];
      await producer.send({ topic: job.topic, compression: codecs[job.codec], messages });
    }
  } finally {
    await producer.disconnect();
  }
}

/** @param {kafkajs.EachMessagePayload} payload */
function toRecord({ partition, message }) {
  return {
    partition,
    offset: Number(message.offset),
    timestamp: Number(message.timestamp),
    key: message.key?.toString(),
    value: message.value?.toString(),
    headers: Object.entries(message.headers ?? {}).flatMap(([key, values]) =>
      [values].flat().map((value) => ({ key, value: value?.toString() })),
    ),
  };
}

/**
 * Moves a group that has no members yet to the job's time.
 * @param {Session} session
 * @param {string} groupId
 */
async function seekToTime({ kafka, job }, groupId) {
  const admin = kafka.admin();
  await admin.connect();
  try {
    const partitions = await admin.fetchTopicOffsetsByTimestamp(job.topic, job.fromTime);
    await admin.setOffsets({ groupId, topic: job.topic, partitions });
  } finally {
    await admin.disconnect();
  }
}

/** @param {Session} session */
async function consume(session) {
  const { kafka, job, lines, emit } = session;
  // KafkaJS consumes only as a member of a group.
  const groupId = job.group || `${job.topic}-${job.fromTime}`;
  if (job.fromTime) {
    await seekToTime(session, groupId);
  }
  const consumer = kafka.consumer({ groupId, heartbeatInterval: 300, maxWaitTimeInMs: 200, rackId: job.rack, retry });
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => emit({ owned: payload.memberAssignment[job.topic] ?? [] }));
  consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || emit({ error: payload.error.stack }));
  await consumer.connect();
  try {
    await consumer.subscribe({ topic: job.topic, fromBeginning: true });
    await consumer.run({ eachMessage: async (payload) => emit({ record: toRecord(payload) }) });
    await lines.next();
  } finally {
    await consumer.disconnect();
  }
}

/** @param {import('node:net').Socket} socket */
async function serve(socket) {
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  const emit = (/** @type {object} */ event) => void socket.write(`${JSON.stringify(event)}\n`);
  try {
    const job = /** @type {Job} */ (JSON.parse((await lines.next()).value));
    const kafka = new Kafka({ brokers: job.brokers, logLevel: logLevel.WARN, retry });
    await { produce, consume }[job.role]({ kafka, job, lines, emit });
    emit({ done: true });
  } catch (error) {
    emit({ error: error instanceof Error ? error.stack : String(error) });
  }
  socket.end();
}

const server = createServer({ allowHalfOpen: true }, serve).listen(0, '127.0.0.1', () => {
  process.stdout.write(`${/** @type {import('node:net').AddressInfo} */ (server.address()).port}\n`);
});
process.stdin.on('end', () => process.exit()).resume();
