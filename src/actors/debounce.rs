//! Waits for the end of a burst, so that what was caused together is handled together.
//!
//! A fixed wait would either split a burst of thousands, or delay every lone arrival.

use std::time::Duration;

use actix::prelude::*;

const QUIET: Duration = Duration::from_millis(2);
/// A steady stream must not put the work off for ever.
const MOST_WAITS: u32 = 50;

/// Runs `then` once `arrivals` has stood still for a moment.
pub fn after_burst<A: Actor<Context = Context<A>>>(
    actor: &A,
    context: &mut Context<A>,
    arrivals: fn(&A) -> u64,
    then: impl FnOnce(&mut A, &mut Context<A>) + 'static,
) {
    wait(context, arrivals, arrivals(actor), MOST_WAITS, then);
}

fn wait<A: Actor<Context = Context<A>>>(
    context: &mut Context<A>,
    arrivals: fn(&A) -> u64,
    seen: u64,
    waits_left: u32,
    then: impl FnOnce(&mut A, &mut Context<A>) + 'static,
) {
    context.run_later(QUIET, move |actor, context| match arrivals(actor) {
        now if now != seen && waits_left > 1 => wait(context, arrivals, now, waits_left - 1, then),
        _ => then(actor, context),
    });
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    struct Counter(u64);

    impl Actor for Counter {
        type Context = Context<Self>;
    }

    /// How many of `arrivals`, which come a millisecond apart, are there when the wait ends.
    fn gathered(arrivals: u64) -> u64 {
        let paused =
            || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        System::with_tokio_rt(|| paused().unwrap()).block_on(async {
            let (report, gathered) = oneshot::channel();
            let _counter = Counter::create(|context| {
                for number in 1..=arrivals {
                    context.run_later(Duration::from_millis(number), |counter, _| counter.0 += 1);
                }
                after_burst(&Counter(0), context, |it| it.0, |counter, _| _ = report.send(counter.0));
                Counter(0)
            });
            gathered.await.unwrap()
        })
    }

    #[test]
    fn a_burst_is_waited_out_and_an_endless_stream_is_not() {
        assert_eq!(gathered(30), 30);
        assert!((50..500).contains(&gathered(1000)));
    }
}
