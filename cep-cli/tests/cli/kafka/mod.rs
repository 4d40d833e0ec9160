//! Kafka, on librdkafka's mock cluster and on Apache Kafka. The tests on that are ignored, and have `::apache` in their names.

#[cfg(unix)]
mod apache;
mod broker;
mod faults;
#[cfg(unix)]
mod formats;
#[cfg(all(unix, feature = "cluster"))]
mod manual;
mod node;
mod registry;
mod serve;
#[cfg(unix)]
mod streams;
mod topics;

/// Makes two tests of each function that takes a broker.
macro_rules! on_each_broker {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn mock() {
                super::$test(&super::Broker::mock(1));
            }

            #[test]
            #[ignore = "starts Apache Kafka"]
            fn apache() {
                super::$test(&super::Broker::apache());
            }
        }
    )*};
}

use on_each_broker;
