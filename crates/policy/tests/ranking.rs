//! The single-pass ranking agrees with sorting, also where free space jumps about.

use highkey_policy::{Item, PageFacts, Point, SplitView};

/// Numbers below a bound, from a linear congruential generator: this crate has no dependencies.
fn numbers(mut state: u64) -> impl FnMut(u32) -> u32 {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32 % bound
    }
}

#[test]
fn ranking_and_interval_match_a_sort() {
    for seed in 0..3000 {
        let mut below = numbers(seed);
        let count = 2 + below(80);
        let items = vec![Item { size: 10, ..Item::default() }; count as usize];
        let mut points: Vec<_> = (1..count)
            .map(|first_right| Point {
                first_right,
                left_free: (count - first_right + below(4)) * 10,
                right_free: (first_right + below(4)) * 10,
                kept_columns: below(6) as u16,
                pivot_size: 0,
            })
            .collect();
        points.retain(|point| point.first_right == 1 || below(5) > 0);
        let mut page = PageFacts::default();
        page.new_item = (below(4) > 0).then(|| below(count) as usize);
        let (aim, width) = (f64::from(below(11)) / 10.0, f64::from(below(20)) / 100.0);

        let mut sorted = points.clone();
        sorted.sort_by_key(|p| {
            let off = aim * f64::from(p.left_free) - (1.0 - aim) * f64::from(p.right_free);
            ((off as i64).abs(), page.new_item.map(|new| new.abs_diff(p.first_right as usize)))
        });
        let old_items = count - u32::from(page.new_item.is_some());
        let tolerance = (width * f64::from(old_items * 10)) as u32;
        let near = |p: &&Point| {
            p.left_free.abs_diff(sorted[0].left_free) <= tolerance
                && p.right_free.abs_diff(sorted[0].right_free) <= tolerance
        };
        let head: Vec<_> = sorted.iter().take_while(near).collect();

        let keys = Vec::new();
        let ranking = SplitView::new(page, &items, &points, &keys).ranking(aim);
        let interval = ranking.interval(width);
        assert_eq!(ranking.top(), &sorted[0], "seed {seed}");
        let wanted = |p: &Point| p.kept_columns == 0;
        assert_eq!(ranking.best_where(wanted), sorted.iter().find(|p| wanted(p)), "seed {seed}");
        assert!(points.iter().all(|p| interval.contains(p) == head.contains(&p)), "seed {seed}");
        let lowest = head.iter().copied().min_by_key(|p| p.kept_columns);
        assert_eq!(Some(interval.lowest_by(|p| p.kept_columns)), lowest, "seed {seed}");
    }
}
