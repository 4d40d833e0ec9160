//! Kafka, on librdkafka's mock cluster and, where `PORTENT_TANSU` names its binary, on the Tansu broker.

mod broker;
mod faults;
#[cfg(unix)]
mod formats;
#[cfg(all(unix, feature = "cluster"))]
mod manual;
mod serve;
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
            #[ignore = "needs PORTENT_TANSU"]
            fn tansu() {
                super::$test(&super::Broker::tansu());
            }
        }
    )*};
}

use on_each_broker;
