"""Drives kafka-python."""

from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaConnectionError

from server import Server, Session, encode, headers_of


def produce(session: Session) -> None:
    job = session.job
    codec = None if job["codec"] == "none" else job["codec"]
    with closing(KafkaProducer(bootstrap_servers=job["brokers"], compression_type=codec)) as producer:
        sent = [
            producer.send(
                job["topic"],
                key=encode(record["key"]),
                value=encode(record["value"]),
                headers=headers_of(record),
            )
            for record in session.records()
        ]
        for future in sent:
            future.get()


def consume(session: Session) -> None:
    job = session.job
    consumer = KafkaConsumer(
        bootstrap_servers=job["brokers"],
        group_id=job["group"] or None,
        auto_commit_interval_ms=200,
        auto_offset_reset="earliest",
        heartbeat_interval_ms=300,
        client_rack=job["rack"],
    )
    with closing(consumer):
        first = TopicPartition(job["topic"], 0)
        if job["group"]:
            consumer.subscribe([job["topic"]])
            # A group leader that learns of the partitions only after joining joins again, and
            # never takes up its assignment if a poll times out meanwhile.
            consumer.partitions_for_topic(job["topic"])
        else:
            consumer.assign([first])
        if job["fromTime"]:
            consumer.seek(first, consumer.offsets_for_times({first: job["fromTime"]})[first].offset)
        while not session.stopped():
            try:
                polled = consumer.poll(timeout_ms=100)
            except KafkaConnectionError:
                # Raised when the broker that is asked for the coordinator is down, with Kafka too.
                continue
            session.report_owned(owned.partition for owned in consumer.assignment())
            for records in polled.values():
                for read in records:
                    position = (read.partition, read.offset)
                    session.report_record(position, read.timestamp, read.key, read.value, read.headers)


if __name__ == "__main__":
    Server(produce, consume).run()
