"""Drives confluent-kafka, which wraps a current librdkafka."""

from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from server import Job, Server, Session, encode, headers_of


def produce(session: Session) -> None:
    job = session.job
    outcomes: list[KafkaError | None] = []
    producer = Producer(
        {
            "bootstrap.servers": ",".join(job["brokers"]),
            "compression.type": job["codec"],
            "enable.idempotence": True,
        }
    )
    for record in session.records():
        producer.produce(
            job["topic"],
            key=encode(record["key"]),
            value=encode(record["value"]),
            headers=headers_of(record),
            on_delivery=lambda error, _: outcomes.append(error),
        )
        producer.poll(0)
    producer.flush()
    for error in outcomes:
        if error is not None:
            raise KafkaException(error)


def consumer_settings(job: Job) -> dict[str, Any]:
    settings = {
        "bootstrap.servers": ",".join(job["brokers"]),
        # librdkafka wants a group ID even when it joins no group.
        "group.id": job["group"] or job["topic"],
        "group.protocol": job["protocol"],
        "enable.auto.commit": bool(job["group"]),
        "auto.commit.interval.ms": 200,
        "auto.offset.reset": "earliest",
        "check.crcs": True,
        "client.rack": job["rack"],
    }
    if job["protocol"] == "classic":
        settings |= {"heartbeat.interval.ms": 300, "partition.assignment.strategy": "cooperative-sticky"}
    return settings


def consume(session: Session) -> None:
    job = session.job
    with closing(Consumer(consumer_settings(job))) as consumer:
        if job["group"]:
            consumer.subscribe([job["topic"]])
        elif job["fromTime"]:
            consumer.assign(consumer.offsets_for_times([TopicPartition(job["topic"], 0, job["fromTime"])]))
        else:
            consumer.assign([TopicPartition(job["topic"], 0, OFFSET_BEGINNING)])
        while not session.stopped():
            message = consumer.poll(0.1)
            session.report_owned(owned.partition for owned in consumer.assignment())
            if message is None:
                continue
            if error := message.error():
                raise KafkaException(error)
            headers: Any = message.headers() or []
            position = (message.partition(), message.offset())
            session.report_record(position, message.timestamp()[1], message.key(), message.value(), headers)


if __name__ == "__main__":
    Server(produce, consume).run()
