//! The order in which windows are read.

/// The end, the start, then the middle by bisection, so that whatever has been read when time runs
/// out is spread over the input. Each level is shuffled, so that nobody can predict what is left.
pub(crate) fn spread(count: usize) -> Vec<usize> {
    let Some(last) = count.checked_sub(1) else { return Vec::new() };
    let mut order = if last == 0 { vec![0] } else { vec![last, 0] };
    let mut gaps = vec![(0, last)];
    while !gaps.is_empty() {
        gaps.retain(|(low, high)| high - low > 1);
        fastrand::shuffle(&mut gaps);
        order.extend(gaps.iter().map(|&(low, high)| low.midpoint(high)));
        let halves =
            |&(low, high): &(usize, usize)| [(low, low.midpoint(high)), (low.midpoint(high), high)];
        gaps = gaps.iter().flat_map(halves).collect();
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_window_comes_once() {
        for count in 0..200 {
            let mut order = spread(count);
            order.sort_unstable();
            assert_eq!(order, (0..count).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_ends_come_first_and_then_each_level_in_some_order() {
        let mut order = spread(9);
        order[3..5].sort_unstable();
        order[5..].sort_unstable();
        assert_eq!(order, [8, 0, 4, 2, 6, 1, 3, 5, 7]);
        assert_ne!(spread(1000), spread(1000));
    }
}
